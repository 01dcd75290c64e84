import random

import pytest

from pinguard.model.exports import Exports


@pytest.mark.parametrize("count", [0, 1, 3000])
def test_it_is_the_set_of_its_entries_and_their_plain_names(count):
    rng = random.Random(count)

    def name():
        return "".join(rng.choices("ab.0é", k=rng.choice([1, 3, 5, 6, 40]))) * rng.choice(
            [1, 1, 70]
        )

    entries = {f"{name()}@{rng.choice(['', 'V', 'V1'])}" for _ in range(count)}
    plain = {entry.partition("@")[0] for entry in entries}
    exports = Exports.of(entries)
    assert exports == entries | plain
    assert hash(exports) == hash(frozenset(entries | plain))
    assert bool(exports) is bool(count)
    for stem in [*plain, *(name() for _ in range(1000))]:
        for asked in (stem, stem[:-1], f"{stem}@", f"{stem}@V", f"{stem}@V1", f"{stem}@V12"):
            assert (asked in exports) is (asked in entries or asked in plain)
