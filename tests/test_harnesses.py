import random

import pytest

from tests.kit.harnesses import HARNESSES


@pytest.mark.parametrize("name", HARNESSES)
def test_a_parser_takes_damaged_input_without_a_traceback(name):
    """A short seeded run, which also keeps the harnesses of scripts/fuzz working."""
    run, seeds = HARNESSES[name]
    rng = random.Random(name)
    for seed in seeds():
        run(seed)
        for _ in range(25):
            data = bytearray(seed)
            for _ in range(rng.randint(1, 4)):
                data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
            run(bytes(data))
