"""Core metadata, from a wheel, an sdist or an installed package."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.model.artifact import Metadata, Stub
from pinguard.model.errors import LimitError

MAX_HEADER_LINES = 100_000
LONGEST_REQUIREMENT = 4096

_FIELD = re.compile(r"^([!-9;-~]+):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_NOT_A_FIELD = re.compile(r"^(?![!-9;-~]*:|[ \t]|From )", re.MULTILINE)
_NAME = r"[A-Za-z0-9]+(?:[-_.][A-Za-z0-9]+)*"
_BOUND = r"(?:[<>]=?|[=!]=) ?[0-9]{1,9}(?:\.[0-9]{1,9})*"
_PLAIN_EXTRA = re.compile(
    rf"(?P<wanted>{_NAME}(?:\[{_NAME}\])? ?(?:{_BOUND}(?:, ?{_BOUND})*)?) ?; "
    rf"extra == (?P<quote>['\"])(?P<extra>{_NAME})(?P=quote)"
)


class RawMetadata(NamedTuple):
    """The fields that matter, unparsed. The cache stores them in this order."""

    name: str | None = None
    version: str | None = None
    requires: Sequence[str] = ()
    extras: Sequence[str] = ()
    requires_python: str | None = None
    guessed: bool = False
    stub: tuple[str, bool] | None = None

    @classmethod
    def of(cls, fields: Mapping[str, list[str]]) -> "RawMetadata":
        name, version, python = (
            next(iter(fields.get(key, ())), None) for key in ("name", "version", "requires-python")
        )
        requires, extras = fields.get("requires-dist", ()), fields.get("provides-extra", ())
        return cls(name, version, requires, extras, python)

    def parse(
        self, name: NormalizedName, version: Version, parser: Callable[[str], Requirement | None]
    ) -> Metadata:
        """`parser` decides what becomes of an invalid requirement. None drops it."""
        requires: list[Requirement] = []
        optional: dict[str, list[str]] = {}
        for line in self.requires:
            if plain := _PLAIN_EXTRA.fullmatch(line):
                optional.setdefault(canonicalize_name(plain["extra"]), []).append(plain["wanted"])
            elif line not in ("", "UNKNOWN") and (requirement := parser(line)):
                requires.append(requirement)
        extras = frozenset(canonicalize_name(extra) for extra in self.extras if extra)
        python = python_specifier(self.requires_python)
        stub = Stub(*self.stub) if self.stub else None
        return Metadata(
            name, version, tuple(requires), extras, python, self.guessed, optional, stub
        )


def read_fields(data: bytes | str) -> dict[str, list[str]]:
    """As for pip, the fields end at the first line that is none. `email` is slow to import."""
    if isinstance(data, bytes):
        data = re.split(rb"\r?\n\r?\n", data, maxsplit=1)[0].decode(errors="replace")
        if max(map(data.count, "\r\n")) > MAX_HEADER_LINES:
            raise LimitError(f"its metadata has over {MAX_HEADER_LINES:,} lines of fields")
    text = data.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    fields: dict[str, list[str]] = {}
    for key, value in _FIELD.findall(_NOT_A_FIELD.split(text, maxsplit=1)[0]):
        if words := value.split():
            fields.setdefault(key.lower(), []).append(" ".join(words))
    return fields


@lru_cache(maxsize=1024)
def python_specifier(text: str | None) -> SpecifierSet | None:
    """None for one that is not valid, which pip ignores."""
    try:
        return SpecifierSet(text) if text else None
    except ValueError:
        return None


@lru_cache(maxsize=16384)
def valid_requirement(text: str) -> Requirement | None:
    try:
        return Requirement(text) if len(text) <= LONGEST_REQUIREMENT else None
    except (ValueError, RecursionError):
        return None


def egg_requirements(lines: Iterable[str]) -> tuple[list[str], list[str]]:
    """The requirements and extras of requires.txt, which has headings such as `[extra:marker]`."""
    requires, extras = [], []
    extra = marker = ""
    for line in map(str.strip, lines):
        if line.startswith("[") and line.endswith("]"):
            extra, _, marker = line[1:-1].partition(":")
            extras.append(extra)
        elif line and not line.startswith("#"):
            line = with_marker(line, f"({marker})") if marker else line
            requires.append(with_marker(line, f'extra == "{extra}"') if extra else line)
    return requires, extras


def with_marker(requirement: str, condition: str) -> str:
    # After a URL, only a semicolon with a space before it starts the marker.
    separator = " ;" if "://" in requirement else ";"
    head, _, marker = requirement.partition(separator)
    return f"{head} ; ({marker}) and {condition}" if marker else f"{head} ; {condition}"
