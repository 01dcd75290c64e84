import random
import re
from contextlib import suppress

import pytest

from pinguard.dockerfile import budget
from pinguard.model.errors import LimitError, PinguardError
from tests.dockerfile.test_shell import SCRIPTS
from tests.dockerfile.test_unchecked import GPU, HARMLESS, SYSTEM
from tests.kit.dockerfiles import after, asked, builds


@pytest.mark.parametrize(
    "lines",
    [
        "ENV A=xx\n" + "ENV A=$A$A\n" * 40,
        "RUN A=xx; " + "A=$A$A; " * 40,
        "ENV A=" + "x" * 100_000 + "\n" + "ENV B=$A\n" * 500,
        "RUN " + "$(" * 200 + ")" * 200,
        "RUN " + "( " * 2000 + "true" + " )" * 2000,
        "ENV A=" + "${A:-" * 2000 + "}" * 2000,
        "RUN " + "for i in 1 2 3 4 5 6 7 8 9; do " * 9 + ":" + "; done" * 9,
        "RUN echo '. /a' > /a && . /a",
        "RUN echo 'sh /a' > /a && sh /a",
        "".join(f"FROM {n}\n" for n in range(500)),
        "COPY . /a\n" + "".join(f"RUN cp -r /a /b && mv /b /a/{n}\n" for n in range(30)),
        "#" * 2_000_000,
    ],
    ids=range(12),
)
def test_a_dockerfile_that_grows_without_bound_is_refused(lines):
    with pytest.raises(LimitError):
        after(lines)


def test_a_run_of_one_command_counts_as_one(monkeypatch):
    monkeypatch.setattr(budget, "MAX_COMMANDS", 100)
    assert asked(after("RUN true\n" * 99, "RUN pip install a")) == ["a"]
    with pytest.raises(LimitError):
        after("RUN true\n" * 101)


def test_a_requirement_that_is_repeated_without_end_is_read_a_few_times():
    found = after("COPY r.txt /", "RUN pip install -r r.txt", files={"r.txt": "a\n" * 5000 + "b"})
    assert asked(found) == ["a"] * 10 + ["b"]


def test_links_in_a_circle_and_a_runaway_pattern_end():
    found = after(
        "RUN ln -s /a /b && ln -s /b /a && pip install -r /a/r.txt",
        f"RUN echo {'a' * 60} | grep -E '(a+)+b' | xargs pip install",
    )
    assert (asked(found), len(found.gaps)) == ([], 2)


def test_mangled_dockerfiles_give_builds_or_a_clear_error():
    chance = random.Random(4)
    lines = [*HARMLESS, *SYSTEM, *GPU, *(f"RUN <<EOF\n{script}\nEOF" for script in SCRIPTS)]
    samples = [re.findall(r"\w+|\W", line) for line in lines]
    tokens = [token for sample in samples for token in sample]
    read = 0
    for _ in range(400):
        mangled = list(chance.choice(samples))
        for _ in range(chance.randint(1, 3)):
            start = chance.randrange(1, len(mangled) + 1)
            mangled[start : start + chance.randint(0, 3)] = chance.sample(
                tokens, chance.randint(0, 2)
            )
        with suppress(PinguardError):
            read += bool(builds(f"FROM x\n{''.join(mangled)}\n"))
    assert read > 250
