"""A cap on the provider of a name or a module: found, checked, kept and lifted."""

import pytest

import pinguard
from pinguard.report import pull_request
from pinguard.solve.solver import Solver
from tests.kit.index import Index
from tests.kit.world import SLIM, failures, versions

BEFORE, AFTER = "old = new = 1", "new = 1"


def add(world, name, version, text="", **more):
    return world.add(name, version, {f"{name}/__init__.py": text}, **more)


@pytest.fixture
def world(world):
    """lib dropped `old` in 3.0, and app 1.0 imports it."""
    for version in ("1.0", "2.0", "2.3", "3.0", "3.0.1", "3.1", "4.0"):
        add(world, "lib", version, BEFORE if version < "3" else AFTER)
    add(world, "app", "1.0", "from lib import old", requires=["lib>=2"])
    return world


def test_the_cap_goes_on_the_provider_and_crosses_majors(world):
    report = world.pin("app==1.0")
    (pin,) = report.constraints
    assert (str(pin), pin.reason) == ("lib<3", "app 1.0 needs lib.old, which lib 3.0 does not have")
    assert (versions(report), failures(report)) == ({"app": "1.0", "lib": "2.3"}, [])
    assert not world.pin("app==1.0").file.changed


def test_a_pull_request_is_named_after_the_cap(world):
    title = pull_request.title(world.pin("app"))
    assert title == "Pin lib<3: app 1.0 needs lib.old, which lib 3.0 does not have"


def test_check_and_releases_name_the_same_cap(world):
    (failure,) = failures(world.check("app"))
    assert str(failure.remedies[0]) == "lib<3, which gives 2.3 (checked)"
    add(world, "app", "2.0", "from lib import new", requires=["lib"])
    new, old = pinguard.releases("app", world.options()).targets[0].packages
    assert new.reason is None
    assert old.reason == "needs lib.old, which lib 4.0 does not have; passes with lib<3"


@pytest.mark.parametrize("wanted", ["app", "app==2.0"])
@pytest.mark.parametrize("bound", ["", ">=3", ">=3.1"])
def test_it_is_lifted_whole_when_the_importer_moves_on(world, wanted, bound):
    assert world.pins("app") == ["lib<3"]
    add(world, "app", "2.0", "from lib import new", requires=[f"lib{bound}"])
    report = world.pin(wanted)
    assert (report.constraints, [str(pin) for pin in report.file.lifted]) == ((), ["lib<3"])
    assert versions(report) == {"app": "2.0", "lib": "4.0"}


def test_a_release_under_a_lifted_cap_that_fails_anew_gets_the_new_reason(world):
    assert world.pins("app") == ["lib<3"]
    for version in ("3.0.1", "3.1", "4.0"):
        add(world, "lib", version, "newer = 1")
    add(world, "app", "2.0", "from lib import newer", requires=["lib"])
    (pin,) = world.pin("app==2.0").constraints
    assert str(pin) == "lib!=3.0"
    assert pin.reason == "app 2.0 needs lib.newer, which lib 3.0 does not have"


def test_it_is_raised_when_the_importer_moves_part_of_the_way(world):
    assert world.pins("app") == ["lib<3"]
    add(world, "lib", "5.0")
    add(world, "app", "2.0", "from lib import new", requires=["lib>=3.1"])
    assert world.pins("app") == ["lib<5"]


def test_the_lowest_of_several_caps_is_the_one_written(world):
    add(world, "lib", "5.0")
    add(world, "other", "1.0", "from lib import new", requires=["lib"])
    assert world.pins("other", "app") == ["lib<3"]


def test_each_provider_gets_its_cap(world):
    add(world, "base", "0.25.2", BEFORE)
    add(world, "base", "0.26.0", AFTER)
    add(world, "both", "1.0", "from lib import old\nfrom base import old", requires=["lib", "base"])
    assert world.pins("both") == ["base<0.26", "lib<3"]


@pytest.mark.parametrize("other", ["import absent", "from base import never"])
def test_another_failure_of_the_importer_does_not_keep_the_cap_out(world, other):
    add(world, "base", "1.0", AFTER)
    add(world, "both", "1.0", f"from lib import old\n{other}", requires=["lib", "base"])
    report = world.pin("both==1.0")
    assert (list(map(str, report.constraints)), len(failures(report))) == (["lib<3"], 1)


def test_a_name_that_came_late_and_went_again_is_found(world):
    for minor in range(40):
        add(world, "wide", f"1.{minor}", BEFORE if 17 <= minor < 23 else AFTER)
    add(world, "user", "1.0", "from wide import old", requires=["wide"])
    assert world.pins("user") == ["wide<1.23"]


@pytest.mark.parametrize("date", ["2023-06-01T00:00:00Z", None])
def test_a_release_that_passes_only_for_lack_of_proof_does_not_end_the_search(world, date):
    texts = [
        BEFORE,
        BEFORE,
        BEFORE,
        BEFORE,
        AFTER,
        "globals().update({})",
        AFTER,
        AFTER,
        *[AFTER] * bool(date),
    ]
    with Index() as index:
        for major, text in enumerate(texts, 1):
            file = add(world, "wide", f"{major}.0", text)
            index.add(file, uploaded=f"202{major}-01-01T00:00:00Z")
        file = add(world, "user", "1.0", "from wide import old", requires=["wide"])
        index.add(file, uploaded=date)
        report = pinguard.check("user", pinguard.Options(image=SLIM, index_url=index.url))
    assert list(map(str, report.targets[0].constraints)) == ["wide<5"]


def test_a_long_history_takes_few_resolutions(world, monkeypatch):
    for minor in range(64):
        add(world, "wide", f"1.{minor}", BEFORE if minor < 11 else AFTER)
    add(world, "user", "1.0", "from wide import old", requires=["wide"])
    calls, solve = [], Solver.solve
    monkeypatch.setattr(Solver, "solve", lambda *a, **k: calls.append(1) or solve(*a, **k))
    assert world.pins("user") == ["wide<1.11"]
    assert len(calls) < 20


def test_a_provider_that_the_user_pinned_is_left_to_the_user(world):
    report = world.pin("app==1.0", "lib==3.1")
    (failure,) = failures(report)
    assert report.constraints == ()
    assert "change lib==3.1" in failure.hint


def test_no_cap_is_written_if_no_release_had_the_name(world):
    add(world, "user", "1.0", "from lib import never", requires=["lib"])
    report = world.pin("user==1.0")
    assert report.constraints == ()
    assert failures(report)[0].hint.startswith("no fix was found in lib 4.0 back to 1.0")
