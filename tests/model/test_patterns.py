import random
from fnmatch import fnmatchcase

from pinguard.model.patterns import matches


def test_a_star_means_what_it_does_to_fnmatch():
    rng = random.Random(1)

    def word(letters):
        return "".join(rng.choices(letters, k=rng.randrange(6)))

    for _ in range(5000):
        text, patterns = word("ab/"), tuple(word("ab/**") for _ in range(rng.randrange(3)))
        assert matches(text, patterns) is any(fnmatchcase(text, each) for each in patterns)


def test_no_other_sign_is_special():
    assert matches("lib[a]?.so.1", ("lib[a]?.so*",))
    assert not matches("libax.so.1", ("lib[a]?.so*",))
