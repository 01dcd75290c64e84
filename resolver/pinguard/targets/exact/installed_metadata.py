"""The files in a distribution's metadata folder, read as leniently as pip reads them."""

import csv
import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.model.artifact import Metadata, set_extras_aside
from pinguard.targets.tree.base import Tree, join


def read_metadata(tree: Tree, info: str, text: str) -> Metadata:
    """The name of the folder `info` stands in for what `text` does not say."""
    fields = header_fields(text)
    name, _, rest = posixpath.basename(info).rpartition(".")[0].partition("-")
    requires, optional = set_extras_aside(
        fields.get("requires-dist") or _egg_requirements(tree, info)
    )
    python = None
    with suppress(InvalidSpecifier, KeyError):
        python = SpecifierSet(fields["requires-python"][0])
    return Metadata(
        name=canonicalize_name(fields.get("name", [name])[0]),
        version=_version(fields.get("version", [rest.partition("-")[0]])[0]),
        requires=tuple(_requirements(requires)),
        extras=frozenset(map(canonicalize_name, fields.get("provides-extra", ()))),
        requires_python=python,
        optional=optional,
    )


def header_fields(text: str) -> dict[str, list[str]]:
    head = re.split(r"\r?\n\r?\n", text, maxsplit=1)[0]
    fields: dict[str, list[str]] = {}
    for key, value in re.findall(r"^([A-Za-z-]+):(.*(?:\n[ \t].*)*)", head, re.MULTILINE):
        if words := value.split():
            fields.setdefault(key.lower(), []).append(" ".join(words))
    return fields


def _version(text: str) -> Version:
    try:
        return Version(text)
    except ValueError:
        # Distributions ship versions such as 0.23ubuntu1, and pip once accepted them.
        match = re.match(r"[0-9]{1,18}(\.[0-9]{1,18})*", text)
        return Version(match[0] if match else "0")


def _requirements(lines: Sequence[str]) -> Iterator[Requirement]:
    for line in lines:
        try:
            yield Requirement(line)
        except InvalidRequirement:
            # Old releases have specifiers such as ">=3.*". The name alone keeps the edge.
            match = re.match(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", line)
            if match and ";" not in line:
                yield Requirement(match[0])


def _egg_requirements(tree: Tree, info: str) -> list[str]:
    """requires.txt has a `[extra:marker]` heading over each conditional group."""
    requirements, condition = [], ""
    for line in filter(None, map(str.strip, tree.lines(join(info, "requires.txt")))):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
            parts = filter(None, (marker and f"({marker})", extra and f'extra == "{extra}"'))
            condition = " and ".join(parts)
        else:
            requirements.append(f"{line} ; {condition}" if condition else line)
    return requirements


def record_paths(record: str) -> list[str]:
    paths = (_first_field(line) for line in record.splitlines() if "__pycache__/" not in line)
    return [path.removeprefix("./") for path in paths if path]


def _first_field(line: str) -> str:
    if line.startswith('"'):
        with suppress(csv.Error):
            return next(csv.reader([line]))[0]
    return line.partition(",")[0]


def is_editable(direct_url: str) -> bool:
    return bool(re.search(r'"editable"\s*:\s*true', direct_url))
