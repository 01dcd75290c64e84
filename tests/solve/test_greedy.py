"""The greedy pass against resolvelib's own, on random indexes with cycles, caps and extras."""

import random
from contextlib import suppress

import pytest

from pinguard import PinguardError
from pinguard.solve import install
from pinguard.solve.explain import UnresolvableError
from tests.kit.world import versions

NAMES = [f"p{number}" for number in range(8)]
VERSIONS = ["1", "2", "3"]


def requirement(rng):
    operator = rng.choice(["", "", "", ">=", "<=", "<=", "==", "!="])
    extra = rng.choice(["", "", "", "[more]"])
    return rng.choice(NAMES) + extra + (operator and operator + rng.choice(VERSIONS))


@pytest.mark.parametrize("seed", [*range(10), 148])
def test_they_pick_what_resolvelib_picks(world, seed, monkeypatch):
    rng = random.Random(seed)
    for name in NAMES:
        for version in VERSIONS:
            requires = [requirement(rng) for _ in range(rng.randrange(4))]
            requires.append(f"{requirement(rng)}; extra == 'more'")
            world.add(name, version, requires=requires, extras=["more"])
    linear, target, compared = install.resolve_greedily, world.check("p0", no_deps=True).target, []

    def both(needs, provider):
        if found := linear(needs, provider):
            try:
                compared.append((found, dict(install.search(needs, provider, target))))
            except PinguardError as error:
                pytest.fail(f"resolvelib rejects what the greedy pass accepts: {error}")
        return found

    monkeypatch.setattr(install, "resolve_greedily", both)
    for _ in range(15):
        with suppress(UnresolvableError):
            world.check(*(requirement(rng) for _ in range(rng.randint(1, 3))))
    assert compared
    assert all(ours == theirs for ours, theirs in compared)


def test_a_late_cap_revises_an_early_choice_without_resolvelib(world, monkeypatch):
    world.add("early", "1", requires=["kept"])
    world.add("early", "2", requires=["dropped"])
    world.add("late", "1", requires=["early<2"])
    world.add("kept", "1")
    world.add("dropped", "1")
    monkeypatch.delattr(install, "search")
    assert versions(world.check("early", "late")) == {"early": "1", "kept": "1", "late": "1"}


def test_resolvelib_gets_past_a_cycle_that_a_withdrawn_release_brought(world, monkeypatch):
    world.add("early", "1")
    world.add("early", "2", requires=["hen==1"])
    world.add("hen", "1", requires=["egg==1"])
    world.add("egg", "1", requires=["hen"])
    world.add("late", "1", requires=["early<2"])
    monkeypatch.setattr(install, "resolve_greedily", lambda *_: None)
    assert versions(world.check("early", "late")) == {"early": "1", "late": "1"}
