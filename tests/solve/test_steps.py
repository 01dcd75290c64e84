"""Several install steps, one after the other."""

import random

import pytest

from pinguard import PinguardError
from pinguard.solve import install
from tests.kit.world import SLIM, World, versions


def outcome(world):
    try:
        return versions(world.check(str(world.folder / "Dockerfile"), image=SLIM))
    except PinguardError as error:
        return error.message


@pytest.mark.parametrize("seed", range(12))
def test_passing_over_what_is_installed_changes_no_result(tmp_path, monkeypatch, seed):
    world, pick = World(tmp_path), random.Random(seed)
    bounds = ["", "", "", ">=2", "<3", "<2"]
    for number in range(7):
        for version in "123":
            needs = [f"p{n}{pick.choice(bounds)}" for n in range(number) if pick.random() < 0.3]
            world.add(f"p{number}", version, requires=needs)
    verbs = [*["install"] * 5, "install -U", "install --no-deps", "uninstall"]
    steps = [(pick.choice(verbs), pick.randrange(7), pick.choice(bounds)) for _ in range(14)]
    lines = "".join(f"RUN pip {verb} 'p{number}{bound}'\n" for verb, number, bound in steps)
    (tmp_path / "Dockerfile").write_text(f"FROM {SLIM}\n{lines}")
    quick = outcome(world)
    monkeypatch.setattr(install, "_only_adding", lambda provider: None)
    assert quick == outcome(world)
