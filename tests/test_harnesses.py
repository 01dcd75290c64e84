"""A short seeded run of each harness, which also keeps scripts/fuzz working."""

import random
from pathlib import Path

import pytest

from tests.kit.harnesses import HARNESSES

FINDINGS = sorted((Path(__file__).parent / "cases/fuzzed").glob("*/*"))


def with_bytes_changed(seed, chance):
    data = bytearray(seed)
    for _ in range(chance.randint(1, 4)):
        data[chance.randrange(len(data))] = chance.choice([0, 255, chance.randrange(256)])
    return bytes(data)


@pytest.mark.parametrize("name", HARNESSES)
def test_a_parser_takes_damaged_input_without_a_traceback(name):
    harness, chance = HARNESSES[name], random.Random(name)
    for glob in harness.sources.split():
        assert harness._replace(sources=glob).files, f"{glob} has moved"
    seeds = harness.seeds()
    for seed in seeds:
        harness.run(seed)
        for turn in range(60 // len(seeds)):
            changed = turn % 2 and harness.with_one_value_changed(seed, chance)
            harness.run(changed or with_bytes_changed(seed, chance))


@pytest.mark.parametrize("path", FINDINGS, ids=[path.name for path in FINDINGS])
def test_what_the_fuzzer_found_passes_its_harness(path):
    HARNESSES[path.parent.name].run(path.read_bytes())
