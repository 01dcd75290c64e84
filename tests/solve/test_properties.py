"""The solver against brute force, on random small indexes."""

import random
from itertools import product

import pytest
from packaging.requirements import Requirement

from pinguard import PinguardError
from tests.kit.world import failures, library, module, versions

NAMES = ["app", "mid", "ext", "torch"]
GOOD, BAD = "libcublas.so.12", "libcublas.so.13"


class Universe:
    """Any release may need the wrong CUDA, and `ext` loads only beside a `torch` of its ABI."""

    def __init__(self, world, seed):
        rng = random.Random(seed)
        self.releases = {name: [f"1.{n}" for n in range(rng.randint(2, 4))] for name in NAMES}
        self.requires, self.abi, self.bad = {}, {}, set()
        for place, name in enumerate(NAMES):
            for version in self.releases[name]:
                release = name, version
                below = [n for n in NAMES[place + 1 :] if name == "ext" or rng.random() < 0.5]
                self.requires[release] = [self._requirement(rng, each) for each in below]
                self.abi[release] = rng.choice("ab")
                if rng.random() < 0.25:
                    self.bad.add(release)
                world.add(*release, self._files(release), requires=self.requires[release])
        self.asked = [self._requirement(rng, name) for name in rng.sample(NAMES, rng.randint(1, 3))]

    def _requirement(self, rng, name):
        operator = rng.choice(["", "", "", "", ">=", "<=", "==", "!="])
        return name + (operator and operator + rng.choice(self.releases[name]))

    def _files(self, release):
        name, symbol = release[0], f"torch_{self.abi[release]}"
        cublas = BAD if release in self.bad else GOOD
        if name == "torch":
            core = module("_C", cublas)
            return {"torch/_C.so": core, "torch/libc10.so": library("libc10.so", defines=(symbol,))}
        if name == "ext":
            return {"ext/ops.so": module("ops", "libc10.so", cublas, uses=(symbol,))}
        return {f"{name}/core.so": module("core", cublas)}

    def is_consistent(self, chosen):
        texts = [*self.asked, *(r for release in chosen.items() for r in self.requires[release])]
        wanted = list(map(Requirement, texts))
        met = all(r.name in chosen and chosen[r.name] in r.specifier for r in wanted)
        return met and {r.name for r in wanted} == chosen.keys()

    def loads(self, chosen):
        abis = {self.abi[name, chosen[name]] for name in ("ext", "torch") if name in chosen}
        return len(abis) < 2 and self.bad.isdisjoint(chosen.items())

    def installable(self):
        for picks in product(*([None, *self.releases[name]] for name in NAMES)):
            chosen = {name: pick for name, pick in zip(NAMES, picks, strict=True) if pick}
            if self.is_consistent(chosen):
                yield chosen

    def is_suspect(self, name, version):
        """It fails, alone or in some pair, or pins by `==` a release that does."""
        other = {"ext": "torch", "torch": "ext"}.get(name)
        abis = {self.abi[other, each] for each in self.releases.get(other, ())}
        held = (text.split("==") for text in self.requires[name, version] if "==" in text)
        return (
            (name, version) in self.bad
            or bool(abis - {self.abi[name, version]})
            or any(self.is_suspect(*release) for release in held)
        )


@pytest.mark.parametrize("seed", [*range(30), 98, 132])
def test_pin_finds_a_set_that_loads_whenever_there_is_one(world, seed):
    universe = Universe(world, seed)
    installable = list(universe.installable())
    if not installable:
        with pytest.raises(PinguardError):
            world.pin(*universe.asked)
        return
    report = world.pin(*universe.asked)
    assert versions(report) in installable
    assert universe.loads(versions(report)) == any(map(universe.loads, installable))
    assert universe.loads(versions(report)) == (not failures(report))
    for pin in report.constraints:
        barred = set(universe.releases[pin.name]).difference(
            Requirement(str(pin)).specifier.filter(universe.releases[pin.name])
        )
        assert all(universe.is_suspect(pin.name, version) for version in barred)
    assert not world.pin(*universe.asked).file.changed
    checked = world.check(*universe.asked, constraint_files=[world.output])
    assert checked.packages == report.packages
