"""What pinguard expects `uv pip install` to pick, against what the real uv picks."""

import random
import re
import subprocess
import sys

import pytest

from pinguard import PinguardError
from tests.kit.world import SLIM, versions

NAMES = [f"p{number}" for number in range(6)]
VERSIONS = "123"
DIFFERING_SEEDS = {1, 24, 34}


def uv_picks(world, requirements):
    """None if nothing fits."""
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-config"]
    command += ["--no-cache", "--offline", "--no-index", "--find-links", world.wheels]
    command += ["--python", sys.executable, "--python-version=3.12"]
    done = subprocess.run(command, input="\n".join(requirements), capture_output=True, text=True)
    assert done.returncode in (0, 1), done.stderr
    return None if done.returncode else dict(re.findall(r"(?m)^([\w-]+)==(\S+)", done.stdout))


def pinguard_picks(world, requirements):
    words = " ".join(f"'{each}'" for each in requirements)
    (world.folder / "Dockerfile").write_text(f"FROM {SLIM}\nRUN uv pip install {words}\n")
    try:
        return versions(world.check("Dockerfile", image=None))
    except PinguardError:
        return None


def compare(world, requirements, *, differs=False):
    ours, uvs = pinguard_picks(world, requirements), uv_picks(world, requirements)
    assert (ours is None) == (uvs is None), (ours, uvs)
    if differs:
        assert ours != uvs, "they agree now, so stop listing this case as different"
        pytest.xfail(f"pinguard picks {ours}, and uv {uvs}")
    assert ours == uvs
    return uvs


def add(world, releases):
    for release, requires in releases.items():
        world.add(*release.split(), requires=requires)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("base ext", {"base": "2", "ext": "1"}),
        ("ext base", {"base": "1", "ext": "2"}),
        ("base ext==2", {"base": "1", "ext": "2"}),
        ("app", {"app": "1", "base": "2", "ext": "1"}),
        ("app ext", {"app": "1", "base": "1", "ext": "2"}),
        ("base==2 ext==2", None),
    ],
)
def test_in_a_conflict_the_earlier_choice_stays(world, asked, expected):
    add(world, {"base 1": [], "base 2": [], "ext 1": [], "ext 2": ["base<2"]})
    add(world, {"app 1": ["base", "ext"]})
    assert compare(world, asked.split()) == expected


@pytest.mark.parametrize(("conflicts", "base"), [(4, "2"), (5, "1"), (6, "1")])
def test_after_five_conflicts_the_later_package_is_decided_first(world, conflicts, base):
    add(world, {"base 1": [], "base 2": [], "ext 1": []})
    add(world, {f"ext {2 + number}": ["base<2"] for number in range(conflicts)})
    assert compare(world, ["base", "ext"])["base"] == base


def test_an_earlier_choice_is_revised_when_no_later_release_fits_it(world):
    add(world, {"base 1": [], "base 2": [], "ext 1": ["base<2"], "ext 2": ["base<2"]})
    assert compare(world, ["base", "ext"]) == {"base": "1", "ext": "2"}


def test_only_a_lower_bound_on_python_counts(world):
    world.add("demo", "1.0")
    world.add("demo", "1.1", headers=["Requires-Python: >=3.8,<3.11"])
    world.add("demo", "1.2", headers=["Requires-Python: ==3.13.*"])
    assert compare(world, ["demo"]) == {"demo": "1.1"}


def test_a_conflict_that_comes_through_a_dependency(world):
    """uv keeps base 2 and takes ext 1. pinguard revises base, as pip does."""
    add(world, {"base 1": [], "base 2": [], "ext 1": [], "ext 2": ["glue"], "glue 1": ["base<2"]})
    compare(world, ["base", "ext"], differs=True)


def requirement(rng, names):
    operator = rng.choice(["", "", "", ">=", "<=", "<=", "==", "!="])
    name = rng.choice(names) + rng.choice(["", "", "", "[more]"])
    return name + (operator and operator + rng.choice(VERSIONS))


@pytest.mark.parametrize("seed", range(40))
def test_random_indexes_with_cycles_caps_and_extras(world, seed):
    rng = random.Random(seed)
    for name in NAMES:
        others = [each for each in NAMES if each != name]
        for version in VERSIONS:
            requires = [requirement(rng, others) for _ in range(rng.randrange(3))]
            requires.append(f"{requirement(rng, others)}; extra == 'more'")
            world.add(name, version, requires=requires, extras=["more"])
    asked = [requirement(rng, NAMES) for _ in range(rng.randint(1, 3))]
    compare(world, asked, differs=seed in DIFFERING_SEEDS)
