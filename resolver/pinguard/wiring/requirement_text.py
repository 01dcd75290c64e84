"""Change or add one requirement where it is written, and keep every other byte."""

import json
import re
import shlex
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.model.build import RequirementLine
from pinguard.model.source import Source
from pinguard.model.text import physical_lines
from pinguard.project.document import Keys, parse_toml
from pinguard.project.names import YAML, is_dockerfile
from pinguard.project.text import read_file
from pinguard.wiring.edits import Edit, NotEditableError, PendingEdit

_CLAUSE = r"(?:===|[=~!<>]=|[<>])[ \t]*v?(?:\d[\w.*+!-]*|\$\{?\w+\}?)+(?:[\w.*+!-]|\$\{?\w+\}?)*"
_SPECIFIER = rf"(?:(?:[ \t(]|\\\r?\n)*(?P<specifier>{_CLAUSE}(?:[ \t]*,[ \t]*{_CLAUSE})*))?"
_HASHES = re.compile(r"(?:(?P<gap>(?:\s|\\(?=\r|\n))+)--hash[= ]\w+:\w+)+")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_VERSION = re.compile(r"""["']?(\d[\w.+!-]*)""")
_GAP_OF_HASHES = " \\\n    "


class RequirementText:
    """The place of a requirement: in a requirements file, a TOML file, setup.cfg or a command."""

    def __init__(self, line: RequirementLine) -> None:
        self._wanted, self._hashed = line.requirement, bool(line.hashes)
        if not (line.source and line.source.line and Path(line.source.path).is_file()):
            raise NotEditableError(f"{line.requirement.name} is not named in a file of the project")
        self._source: Source = line.source
        self._path = Path(line.source.path)
        self._pending = PendingEdit(self._path, read_file(self._path))
        self._text = self._pending.file.text
        rows, first = physical_lines(self._text), line.source.line - 1
        last = next(
            (n for n in range(first, len(rows)) if rows[n].rstrip()[-1:] != "\\"), len(rows)
        )
        self._span = len("".join(rows[:first])), len("".join(rows[: last + 1]).rstrip("\r\n"))
        shell = is_dockerfile(self._path) or self._path.suffix == ".sh"
        self._in_command = shell or bool(re.search(r"(?im)^(FROM |#!)", self._text))

    def with_specifier(self, specifier: str, hashes: Sequence[str] = ()) -> Edit:
        if entry := self._poetry_entry():
            start, end = entry
            bare = self._text[start].isdigit()
            self._pending.replace(start, end, specifier.removeprefix("==") if bare else specifier)
        elif self._wanted.url:
            self._replace_url(specifier)
        elif "$" in ((found := self._find(assigned=True))["specifier"] or ""):
            self._replace_default(found, specifier)
        elif found["specifier"]:
            # `name == 1.0` keeps its spaces.
            spaces = re.match(r"[=~!<>]*([ \t]*)", found["specifier"])
            spaced = re.sub(r"(?<==)(?=\d)", spaces[1] if spaces else "", specifier)
            self._pending.replace(*found.span("specifier"), spaced)
        else:
            self._pending.insert(found.end(), specifier)
        if old := _HASHES.search(self._text, *self._span):
            self._pending.replace(*old.span(), _hash_options(hashes, old["gap"]))
        return self._pending.edit()

    def with_clause(self, clause: str) -> Edit:
        """Narrow what it admits."""
        if entry := self._poetry_entry():
            old = self._text[slice(*entry)]
            self._pending.replace(*entry, clause if old == "*" else f"{old},{clause}")
        else:
            found = self._find()
            self._pending.insert(found.end(), f",{clause}" if found["specifier"] else clause)
        return self._pending.edit()

    def with_sibling(self, wanted: Requirement, hashes: Sequence[str] = ()) -> Edit:
        """Another requirement in the same list."""
        if self._path.suffix == ".toml":
            return with_toml_entry(self._path, self._toml_keys()[:-1], wanted)
        start, end = self._span
        row = self._text[start:end]
        indent = row[: -len(row.lstrip())]
        if self._path.suffix == ".py":
            quote = self._find().start() - 1
            gap = " " if self._text[start:quote].strip() else f"\n{indent}"
            self._pending.insert(quote, f'"{spelt(wanted)}",{gap}')
        elif self._path.suffix.lower() in YAML:
            if not re.fullmatch(r"-\s+['\"]?", self._text[start : self._find().start()].lstrip()):
                raise NotEditableError(f"{self._source} is not an item on a line of its own")
            self._pending.insert(end, f"\n{indent}- {wanted}")
        elif self._in_command and re.match(r"(?i)\s*RUN\s+(--\S+\s+)*\[\s*\"", row):
            self._pending.insert(self._find().start() - 1, f"{json.dumps(spelt(wanted))}, ")
        elif self._in_command:
            word = re.compile(r"\S*\Z").search(self._text, start, self._find().start())
            self._pending.insert(word.start() if word else start, f"{shlex.quote(spelt(wanted))} ")
        elif self._hashed:
            self._pending.append(f"{wanted}{_hash_options(hashes, _GAP_OF_HASHES)}\n")
        else:
            indent = indent or ("    " if self._path.suffix == ".cfg" else "")
            self._pending.insert(end, f"\n{indent}{spelt(wanted)}")
        return self._pending.edit()

    def renamed(self, name: str) -> Edit:
        """If `name` has extras, they replace the old ones."""
        found = self._find(assigned=True)
        last = "extras" if found["extras"] and "[" in name else "name"
        self._pending.replace(found.start("name"), found.end(last), name)
        return self._pending.edit()

    def _find(self, *, assigned: bool = False) -> re.Match[str]:
        """With `assigned`, also in what an ARG, ENV or shell assignment gives to its variables."""
        name = "[-_.]+".join(map(re.escape, canonicalize_name(self._wanted.name).split("-")))
        pattern = (
            rf"(?i)(?<![\w./$-])(?P<name>{name})(?![\w./-])"
            rf"(?P<extras>[ \t]*\[[^\]\n]*\])?{_SPECIFIER}"
        )
        variables = _VARIABLE.findall(self._text, *self._span) if assigned else []
        spans = [self._span, *(each.span(1) for v in variables for each in self._values(v))]
        matches = (m for span in spans for m in re.compile(pattern).finditer(self._text, *span))
        # In `gpu = ["gpu==1"]` and `--no-binary x x==1`, the first is not the requirement.
        fitting = (m for m in matches if bool(m["specifier"]) is bool(self._wanted.specifier))
        if found := next(fitting, None):
            return found
        raise NotEditableError(f"{self._source} does not spell out {self._wanted}")

    def _values(self, variable: str) -> list[re.Match[str]]:
        """What is assigned to it up to the end of the requirement's line, the latest first."""
        value = r"""("[^"]*"|'[^']*'|\S+)"""
        pattern = re.compile(rf"(?m)^[^#\n]*(?<![\w${{]){variable}(?:=|[ \t]+){value}")
        return list(pattern.finditer(self._text, 0, self._span[1]))[::-1]

    def _replace_url(self, specifier: str) -> None:
        filename = re.escape((self._wanted.url or "").partition("#")[0].rpartition("/")[2])
        pattern = rf"""(?:[\w.-]+(?:\[[^\]]*\])?[ \t]*@[ \t]*)?[^\s"']*{filename}[^\s"';]*"""
        found = re.compile(pattern).search(self._text, *self._span)
        if found is None or (self._path.suffix == ".toml" and "@" not in found[0]):
            raise NotEditableError(f"{self._source} does not spell out the file's address")
        extras = f"[{','.join(sorted(self._wanted.extras))}]" if self._wanted.extras else ""
        self._pending.replace(*found.span(), f"{self._wanted.name}{extras}{specifier}")

    def _replace_default(self, found: re.Match[str], specifier: str) -> None:
        """`name==${VERSION}`: the ARG, ENV or shell assignment before it has the version."""
        written, variable = found["specifier"], _VARIABLE.search(found["specifier"])
        assert variable
        suffix = _VARIABLE.split(written)[2].partition("+")[0]
        value = specifier[2:] if "+" not in written else specifier[2:].partition("+")[0]
        versions = (_VERSION.match(self._text, v.start(1)) for v in self._values(variable[1]))
        default = next(filter(None, versions), None)
        # A build argument may have replaced the default.
        is_used = default and f"=={default[1]}" in str(self._wanted.specifier)
        if suffix or not (default and is_used and written.startswith("==$")):
            raise NotEditableError(f"{self._source} takes the version from ${variable[1]}")
        self._pending.replace(*default.span(1), value)

    def _toml_keys(self) -> Keys:
        """Of its string in a list, or of its entry in a table of Poetry's or pixi's."""
        name = canonicalize_name(self._wanted.name)
        for keys, at in parse_toml(self._path, self._text).document.positions.items():
            named = [n for n, key in enumerate(keys) if canonicalize_name(str(key)) == name]
            if at.line != self._source.line:
                continue
            is_table = keys[:2] == ("tool", "poetry") or "pypi-dependencies" in keys
            if is_table and named and "dependencies" in str(keys[:-1]):
                return keys[: named[-1] + 1]
            if isinstance(keys[-1], int) and at.start <= self._find().start() < at.end:
                return keys
        raise NotEditableError(f"{self._source} does not spell out {self._wanted}")

    def _poetry_entry(self) -> tuple[int, int] | None:
        """The text between the quotes of its constraint."""
        if self._path.suffix != ".toml" or isinstance((keys := self._toml_keys())[-1], int):
            return None
        for inner, at in parse_toml(self._path, self._text).document.positions.items():
            plain = inner == keys and self._text[at.start] in "\"'"
            nested = inner[: len(keys)] == keys and inner[-1] == "version"
            if plain or (nested and at.line >= (self._source.line or 0)):
                return at.start + 1, at.end - 1
        raise NotEditableError(f"{self._source} gives {self._wanted.name} no version")


def spelt(wanted: Requirement) -> str:
    """With the lower bound first, as people write it."""
    return str(wanted).replace(str(wanted.specifier), _clauses(wanted))


def _clauses(wanted: Requirement) -> str:
    return ",".join(sorted(map(str, wanted.specifier), reverse=True))


def _hash_options(hashes: Sequence[str], gap: str) -> str:
    if not hashes:
        raise NotEditableError("the file needs hashes, and the index gives none")
    return "".join(f"{gap}--hash=sha256:{each}".replace("\r\n", "\n") for each in hashes)


def with_toml_entry(path: Path, keys: Keys, wanted: Requirement) -> Edit:
    """Add to the list at `keys`, which is made if need be, or to that table of Poetry's."""
    import tomlkit  # Slow to import, and few fixes need it.

    file = read_file(path)
    try:
        document = tomlkit.parse(file.text)
    except ValueError as error:
        raise NotEditableError(f"{path.name} cannot be rewritten: {error}") from error
    table = document
    for key in map(str, keys[:-1]):
        table = table.setdefault(key, tomlkit.table(is_super_table=key == "tool"))
    listing = table.setdefault(str(keys[-1]), [])
    if isinstance(listing, list):
        listing.append(spelt(wanted))
    else:
        listing[wanted.name] = _clauses(wanted) or "*"
    text = tomlkit.dumps(document)
    return Edit(path, file, re.sub(r"\r?\n", "\r\n", text) if "\r\n" in file.text else text)
