"""The table of Debian's packages that scripts/generate-debian-tables writes."""

from bisect import bisect_left
from functools import cache
from typing import NamedTuple

from pinguard.data import shipped


class _PackageRow(NamedTuple):
    name: str
    suites: str
    """One digit a suite: its position in the table's first line."""
    sonames: str
    depends: str
    recommends: str


def is_known(suite: str, name: str) -> bool:
    return _row(suite, name) is not None


def closure(suite: str, name: str, *, recommends: bool) -> set[str]:
    """The sonames of a package and of all that it brings along."""
    sonames: set[str] = set()
    found, pending = {name}, [name]
    while pending:
        if row := _row(suite, pending.pop()):
            sonames.update(row.sonames.split())
            new = {*row.depends.split(), *(row.recommends.split() if recommends else ())} - found
            found |= new
            pending += new
    return sonames


@cache
def owner(suite: str, soname: str) -> str | None:
    digits, lines = _table()
    rows = (_PackageRow(*line.split("\t")) for line in lines if soname in line)
    names = (r.name for r in rows if digits[suite] in r.suites and soname in r.sonames.split())
    return min(names, key=lambda name: (len(name), name), default=None)


@cache
def _row(suite: str, name: str) -> _PackageRow | None:
    # The lines are sorted, so only the few that are asked for need to be split.
    digits, lines = _table()
    named = lines[bisect_left(lines, f"{name}\t") : bisect_left(lines, f"{name}\n")]
    rows = (_PackageRow(*line.split("\t")) for line in named)
    return next((row for row in rows if digits[suite] in row.suites), None)


@cache
def _table() -> tuple[dict[str, str], list[str]]:
    import gzip  # Here, because most runs never open this table.

    head, *lines = gzip.decompress(shipped("debian-packages.txt.gz")).decode().splitlines()
    return {suite: str(position) for position, suite in enumerate(head.split())}, lines
