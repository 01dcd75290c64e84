"""Rules for single packages, the shipped ones and the user's."""

import re

import pytest

from pinguard import PinguardError
from pinguard.verdict.rules import load_rules
from tests.kit.world import CUDA_12, CUDA_13, SLIM, library, module, verdicts


def rule(world, text):
    head = '[[rules]]\npackages = ["Demo"]\nreason = "it says so"\n'
    (world.folder / "pinguard.toml").write_text(head + text)


def test_an_essential_file_fails_its_wheel_where_the_rule_applies(world):
    gpu = library("libgpu.so", "libcublas.so.13")
    world.add("demo", files={"demo/core.so": module("core"), "demo/libgpu.so": gpu})
    rule(world, 'essential = ["demo/libgpu*"]\nwhen = "cuda"\nelsewhere = "warn"')
    for image, expected in ((CUDA_12, "fail"), (CUDA_13, "ok"), (SLIM, "warn")):
        assert verdicts(world.check("demo", image=image))["demo"] == expected


def test_an_optional_file_never_fails_its_wheel(world):
    world.add("demo", files={"demo/libextra.so": library("libextra.so", "libabsent.so.1")})
    rule(world, 'optional = ["demo/libextra.so"]')
    assert not world.check("demo", image=SLIM).findings


def test_a_rule_takes_the_version_to_open_from_the_wheel(world):
    world.add("demo", files={"demo/build.py": "cuda = '13.0'"})
    rule(
        world,
        'read-file = "demo/build.py"\nread-pattern = "cuda = .(?P<major>[0-9]+)"\n'
        'opens = ["libcublas.so.{major}"]',
    )
    (finding,) = world.check("demo").findings
    assert (finding.severity, finding.missing) == ("fail", ("libcublas.so.13",))
    assert finding.detail.endswith("it says so")
    assert not world.check("demo", image=CUDA_13).findings


def test_any_one_of_the_alternatives_will_do_and_another_package_can_stand_in(world):
    world.add("demo")
    world.add("bundle")
    rule(world, 'opens = ["libabsent.so.1 | libz.so.*"]')
    assert not world.check("demo", image=SLIM).findings
    rule(world, 'opens = ["libabsent.so.1"]\nunless = ["bundle"]')
    assert verdicts(world.check("demo", image=SLIM))["demo"] == "fail"
    assert not world.check("demo", "bundle", image=SLIM).findings


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("import demo", "fail"),
        ("def draw():\n import demo", "warn"),
        ("try:\n import demo\nexcept Exception:\n pass", "warn"),
    ],
)
def test_what_a_dependency_opens_fails_only_where_the_import_needs_it(world, code, verdict):
    world.add("demo", files={"demo/__init__.py": ""})
    world.add("app", files={"app/__init__.py": code}, requires=["demo"])
    rule(world, 'opens = ["libabsent.so.1"]')
    assert verdicts(world.check("app", image=SLIM))["demo"] == verdict


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('esential = ["x"]', "did you mean `essential`"),
        ("opens = 3", "must be a list of strings"),
        ('when = "gpu"', "must be cuda or rocm"),
        ('read-pattern = "("', "not a regular expression"),
        ('opens = ["libx.so.{major}"]', "no group named major"),
    ],
)
def test_a_bad_rule_is_refused_with_its_place(world, text, said):
    world.add("demo")
    rule(world, text)
    with pytest.raises(PinguardError) as caught:
        world.check("demo")
    assert said in f"{caught.value} {caught.value.hint}"
    assert caught.value.source.path == "pinguard.toml"


def test_no_shipped_rule_names_a_release():
    for entry in load_rules().entries:
        assert not re.search(r"[=<>!]|\d\.\d", " ".join((*entry.packages, entry.reason)))
