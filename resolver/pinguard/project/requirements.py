"""Requirements files, read as pip reads them."""

import optparse
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from pinguard.model.build import Indexes, Installer, Step
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.names import is_pylock
from pinguard.project.options import package_names
from pinguard.project.reading import Reading, merge, unchecked
from pinguard.project.requirement_lines import VARIABLE, LogicalLine, logical_lines, split_options
from pinguard.project.spec_syntax import digests, hashed, is_url, leading_name, local_path
from pinguard.project.specs import parse_requirement
from pinguard.project.text import read_text, shown, source_of
from pinguard.project.view import Lines, Locate, View, folder_of, join, seen_path

MAX_INCLUDE_DEPTH = 50
MAX_INCLUDES = 2000
_MAX_REPEATS = 10

_VARIABLE_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*\$\{[^/\s]*@")


def read_requirements(
    path: Path | Lines,
    *,
    constraints: bool = False,
    env: Mapping[str, str],
    locate: Locate | None = None,
    seen_as: str | None = None,
    installer: Installer = Installer.PIP,
    no_deps: bool = False,
    cwd: Path = Path(),
) -> Reading:
    """`seen_as` is the file's path inside an image, and `locate` maps such paths back here."""
    reader = _RequirementsReader(View(locate, cwd), installer, no_deps, env)
    if isinstance(path, Path):
        seen_as = seen_path(path, seen_as)
        source: Source | None = source_of(path)
    else:
        source = path[0][1] if path else None
    parts = reader.file(_RequirementsFile(path, seen_as or "-", constraints))
    return merge(Reading(Step(installer=installer, source=source)), *parts)


class _RequirementsFile(NamedTuple):
    content: Path | Lines
    seen: str
    constraints: bool
    parents: tuple[str, ...] = ()

    @property
    def identity(self) -> str:
        return shown(self.content.resolve()) if isinstance(self.content, Path) else self.seen


@dataclass
class _RequirementsReader:
    view: View
    installer: Installer
    no_deps: bool
    env: Mapping[str, str]
    includes: int = 0

    def file(self, file: _RequirementsFile) -> Iterator[Reading]:
        content, locate, seen = file.content, self.view.locate, file.seen
        if not isinstance(content, Path):
            rows = [(row, at) for text, at in content for row in text.splitlines() or [""]]
            for line in _without_repeats(logical_lines("\n".join(r for r, _ in rows), self.env)):
                yield from self._line(line, file, rows[line.number - 1][1])
        elif is_pylock(content) and not file.constraints:
            # Imported late: few runs need these readers, and they slow the start.
            from pinguard.project.lock.formats import read_lock

            yield read_lock(content, locate=locate, seen_as=seen)
        elif content.name == "pyproject.toml" and self.installer is not Installer.PIP:
            from pinguard.project.pyproject.installing import read_pyproject

            yield read_pyproject(content, installer=self.installer, locate=locate, seen_as=seen)
        else:
            yield Reading(Step(constraint_files=(content,) if file.constraints else ()))
            name = shown(content)
            for line in _without_repeats(logical_lines(read_text(content), self.env)):
                yield from self._line(line, file, Source(name, line.number))

    def _line(
        self, line: LogicalLine, file: _RequirementsFile, source: Source
    ) -> Iterator[Reading]:
        # Drop credentials whose variable is unset: the index may be public, or in a keyring.
        whole = _VARIABLE_CREDENTIALS.sub("", line.text)
        if unset := VARIABLE.search(whole):
            package = None if file.constraints else leading_name(whole)
            yield unchecked(f"the variable {unset[1]} is not set: {whole}", source, package)
            return
        text, options = split_options(whole, source)
        if text or options.editable:
            reading = parse_requirement(
                text or options.editable[0],
                source,
                editable=not text,
                view=self.view,
                installer=self.installer,
                no_deps=self.no_deps,
            )
            reading = _with_hashes(reading, options.hash or (), source)
            yield _as_constraint(reading, line.marked) if file.constraints else reading
        elif options.requirement:
            # pip installs what a constraints file includes with -r; uv only constrains it.
            constraints = file.constraints and self.installer is not Installer.PIP
            yield from self._include(options.requirement[0], constraints, file, source)
        elif options.constraint:
            yield from self._include(options.constraint[0], True, file, source)
        else:
            yield self._settings(options, file, source)

    def _include(
        self, name: str, constraints: bool, parent: _RequirementsFile, source: Source
    ) -> Iterator[Reading]:
        name = local_path(name)
        if is_url(name):
            yield unchecked(f"a file that is fetched at install time: {name}", source)
            return
        seen = join(folder_of(parent.seen), name)
        content = self.view.content(seen)
        if content is None:
            yield self.view.missing(seen if self.view.locate else shown(Path(seen)), source)
            return
        parents = (*parent.parents, parent.identity)
        file = _RequirementsFile(content, seen, constraints, parents)
        if file.identity in parents:
            chain = " → ".join((*parents[parents.index(file.identity) :], file.identity))
            raise PinguardError(f"these files include each other: {chain}", source=source)
        self.includes += 1
        if len(parents) > MAX_INCLUDE_DEPTH:
            raise LimitError(f"includes nest more than {MAX_INCLUDE_DEPTH} deep", source=source)
        if self.includes > MAX_INCLUDES:
            raise LimitError(f"more than {MAX_INCLUDES} files are included", source=source)
        yield from self.file(file)

    def _settings(
        self, options: optparse.Values, file: _RequirementsFile, source: Source
    ) -> Reading:
        indexes = Indexes(
            index_url=options.index_url[-1] if options.index_url else None,
            extra_index_urls=tuple(options.extra_index_url or ()),
            no_index=options.no_index,
            trusted_hosts=tuple(options.trusted_host or ()),
        )
        step = Step(
            indexes=indexes,
            pre=options.pre or ":all:" in package_names(options.all_releases or ()),
            no_binary=package_names(options.no_binary or ()),
            only_binary=package_names(options.only_binary or ()),
            all_releases=package_names(options.all_releases or ()),
            only_final=package_names(options.only_final or ()),
            prefer_binary=options.prefer_binary,
        )
        links = (self._find_links(place, file, source) for place in options.find_links or ())
        return merge(Reading(step), *links)

    def _find_links(self, place: str, file: _RequirementsFile, source: Source) -> Reading:
        place = local_path(place)
        if not is_url(place):
            path = self.view.find(join(folder_of(file.seen), place)) or self.view.find(place)
            if path is None:
                return unchecked(f"wheels may come from {place}, which is not here", source)
            place = os.path.abspath(path)
        return Reading(Step(indexes=Indexes(find_links=(place,))))


def _without_repeats(lines: Iterable[LogicalLine]) -> Iterator[LogicalLine]:
    """A repeated requirement adds nothing but a place to name. For options, the order matters."""
    seen = Counter[tuple[str, bool]]()
    for line in lines:
        seen[line.text, line.marked] += 1
        if seen[line.text, line.marked] <= _MAX_REPEATS or line.text.startswith("-"):
            yield line


def _with_hashes(reading: Reading, hashes: Sequence[str], source: Source) -> Reading:
    if not all(text.partition(":")[2] for text in hashes):
        raise PinguardError("--hash takes ALGORITHM:DIGEST, as in sha256:9f86…", source=source)
    if not (allowed := digests(hashes)):
        return reading
    lines = tuple(hashed(line, allowed) for line in reading.step.demands)
    return replace(reading, step=replace(reading.step, demands=lines))


def _as_constraint(reading: Reading, marked: bool) -> Reading:
    if reading.step.projects:
        return Reading()  # A folder among constraints limits no version.
    step = Step(constraints=tuple(replace(line, fallback=marked) for line in reading.step.demands))
    return Reading(step, tuple(replace(each, package=None) for each in reading.gaps))
