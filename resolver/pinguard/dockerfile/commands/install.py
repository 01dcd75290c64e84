"""From the arguments of `pip install` or `uv pip install` to a step."""

import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from pinguard.dockerfile.commands.built_wheels import BuiltWheels
from pinguard.dockerfile.commands.edits import possible_editor
from pinguard.dockerfile.commands.settings import blocker_in, read_indexes, without_unknown_login
from pinguard.dockerfile.paths import absolute
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.shell.call import STDIN, Call
from pinguard.dockerfile.state import unchecked_step
from pinguard.dockerfile.text import SECRET, Text, is_known, printable, unknown
from pinguard.dockerfile.tree import (
    Downloaded,
    Exported,
    Hosted,
    Opaque,
    Written,
)
from pinguard.model.build import Indexes, Installer, Run, Step
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.names import PROJECT_FILES
from pinguard.project.options import package_names
from pinguard.project.reading import ALL, Reading, Selection, merge
from pinguard.project.requirements import read_requirements
from pinguard.project.spec_syntax import is_url, leading_name, local_path, looks_like_path
from pinguard.project.specs import parse_requirement
from pinguard.project.view import Lines, View


def locate(call: Call, name: str) -> Path | Lines | None:
    """The repository's file that the installer finds by this name, or the lines written there."""
    file = call.stdin if name in STDIN else call.tree.get(call.path(name))
    if isinstance(file, Written):
        lines = file.text.lines()
        return [(_as_variables(line.value), line.source or call.source) for line in lines]
    return file.paths[0] if isinstance(file, Hosted) else None


def view_of(call: Call) -> View:
    return View(partial(locate, call), env=call.env)


def _as_variables(line: str) -> str:
    """Write each unknown value as `${NAME}`, as a requirements file does."""
    return re.sub("\0([^\0]*)\0", lambda m: f"${{{re.sub('[^A-Z0-9]+', '_', m[1].upper())}}}", line)


def not_read(reason: str, source: Source | None, requirement: str = "") -> Reading:
    step = replace(unchecked_step(reason, source), package=leading_name(requirement))
    return Reading(gaps=(step,))


@dataclass
class InstallCommand:
    call: Call
    arguments: Arguments
    installer: Installer
    typed: Arguments
    """The command line alone."""
    makes_wheels: bool = False
    prebuilt: BuiltWheels = field(default_factory=BuiltWheels)
    blocker: str | None = None
    """Why its requirements cannot be resolved here."""

    @property
    def _stops_at_projects(self) -> bool:
        """A wheel still names its dependencies for whoever installs it later."""
        return self.arguments.has("no-deps") and not self.makes_wheels

    def _read(self) -> Reading:
        texts = self.arguments.texts
        parts = [Reading(self._step()), *map(self._find_links, texts("find-links"))]
        parts += [self._requirement(word, editable=False) for word in self.arguments.operands]
        parts += [self._requirement(word, editable=True) for word in texts("editable")]
        parts += [self._file(word, constraints=False) for word in texts("requirement")]
        parts += map(self._group, texts("group"))
        parts += map(self._constraints, texts("constraint"))
        for word in texts("override"):
            limits = self._file(word, constraints=True)
            parts.append(Reading(Step(overrides=limits.step.constraints), limits.gaps))
        if not self.arguments.operands and not texts("editable", "requirement", "group"):
            parts.append(not_read("this install names no package", self.call.source))
        return merge(*parts)

    def _step(self) -> Step:
        has, values = self.arguments.has, self.arguments.values
        only_binary = [":all:"] if has("no-build") else values("only-binary")
        all_releases = package_names(filter(is_known, values("all-releases")))
        return Step(
            installer=self.installer,
            indexes=read_indexes(self.arguments, self.installer),
            source=self.call.source,
            no_deps=has("no-deps"),
            pre=has("pre")
            or ":all:" in all_releases
            or self.arguments.last("prerelease") == "allow",
            upgrade=has("upgrade"),
            reinstall=has("force-reinstall", "ignore-installed"),
            sync=has("exact"),
            build_isolation=not has("no-build-isolation"),
            no_binary=package_names(filter(is_known, values("no-binary"))),
            only_binary=package_names(filter(is_known, only_binary)),
            all_releases=all_releases,
            only_final=package_names(filter(is_known, values("only-final"))),
            prefer_binary=has("prefer-binary"),
            run=self._run(),
        )

    def _run(self) -> Run:
        name = "PIP_CONSTRAINT" if self.installer is Installer.PIP else "UV_CONSTRAINT"
        value = "" if self.arguments.has("isolated") else self.call.env.get(name)
        return replace(
            self.call.place,
            constraint_variable=None if value is None else tuple(printable(value).split()),
            constraint_flag=self.typed.has("constraint"),
        )

    def _find_links(self, word: Text) -> Reading:
        place = local_path(word.value)
        if is_url(place):
            return Reading(Step(indexes=Indexes(find_links=(without_unknown_login(place),))))
        path = self.call.path(place)
        built = self.prebuilt.take(self.call.tree, path)
        if hosted := self.call.tree.host_path(path):
            return Reading(Step(indexes=Indexes(find_links=(os.path.abspath(hosted),))))
        if not built:
            self.blocker = f"its wheels may come from {place}, which is not in the repository"
        return Reading()

    def _requirement(self, word: Text, *, editable: bool) -> Reading:
        text = without_unknown_login(word.value).strip()
        place, extras = re.findall(r"(?s)^(.*?)(\[[^\]/]*\])?$", text)[0]
        if text == SECRET:
            self.blocker = "a build secret gives this command options, which may name an index"
        if not is_known(text):
            return not_read(f"only the build knows the requirement {text}", word.source, text)
        if self.arguments.has("only-deps") and not (editable or looks_like_path(text)):
            return not_read("--only-deps is followed for a local project alone", word.source, text)
        if not text or is_url(text) or "@" in text or not (editable or looks_like_path(text)):
            return self._parsed(text, word, editable) if text else Reading()
        paths = self.call.paths(place)
        return merge(Reading(), *(self._local(path, extras, word, editable) for path in paths))

    def _local(self, path: str, extras: str, word: Text, editable: bool) -> Reading:
        file = self.call.tree.get(path)
        is_wheel = path.endswith((".whl", "*")) and not isinstance(file, Hosted | Downloaded)
        if is_wheel and self.prebuilt.take(self.call.tree, posixpath.dirname(path)):
            self.prebuilt.named = True
            return Reading()
        if isinstance(file, Downloaded) and is_known(file.url):
            return self._parsed(file.url + extras, word, editable)
        project = absolute(path, "pyproject.toml")
        if isinstance(self.call.tree.files.get(project), Written | Opaque):
            return not_read(self.call.absent(project), word.source)
        is_folder = self.call.tree.is_folder(path)
        if self._is_project(path) if is_folder else isinstance(file, Hosted):
            return self._parsed(path + extras, word, editable)
        if not self.call.tree.origin(path):
            self.call.tree.context.missed.add(path)
        wheel = re.fullmatch(r"(\w+)(?:-.*|\*)\.whl", posixpath.basename(path))
        return not_read(self.call.absent(path), word.source, wheel[1] if wheel else "")

    def _is_project(self, folder: str) -> bool:
        return any(self.call.tree.exists(absolute(folder, name)) for name in PROJECT_FILES)

    def _parsed(self, text: str, word: Text, editable: bool) -> Reading:
        try:
            return parse_requirement(
                text,
                word.source,
                editable=editable,
                view=view_of(self.call),
                installer=self.installer,
                no_deps=self._stops_at_projects,
            )
        except LimitError:
            raise
        except PinguardError as error:
            # Usually a build argument that was left empty, which says nothing of the other lines.
            return not_read(error.message, error.source or word.source, text)

    def _constraints(self, word: Text) -> Reading:
        if word.value in (unknown("PIP_CONSTRAINT"), unknown("UV_CONSTRAINT")):
            return Reading()
        reading = self._file(word, constraints=True)
        if future_file := self.call.tree.future_file(self.call.path(word.value)):
            return merge(reading, Reading(Step(constraint_files=(future_file,))))
        return reading

    def _file(self, word: Text, *, constraints: bool) -> Reading:
        name = word.value if word.value in STDIN else self.call.path(local_path(word.value))
        file = self.call.stdin if name in STDIN else self.call.tree.get(name)
        if isinstance(file, Exported):
            listed = merge(Reading(), *file.readings)
            limits = Step(constraints=listed.step.demands)
            return Reading(limits) if constraints else listed
        content = None if is_url(local_path(word.value)) else locate(self.call, name)
        if content is None or (isinstance(content, Path) and not content.is_file()):
            if file is None:
                self.call.tree.context.missed.add(name)
            fetched = f"{word.value} is not in the repository"
            return not_read(fetched if is_url(word.value) else self.call.absent(name), word.source)
        if isinstance(content, Path) and content.name in PROJECT_FILES:
            extras = (ALL,) if self.arguments.has("all-extras") else self.arguments.values("extra")
            return self._project(content, name, extras=extras)
        if name.endswith(".py"):
            return not_read(f"the inline metadata of {word.value} is not read", word.source)
        listed = self._listing(content, name, word, constraints)
        if place := possible_editor(self.call, name):
            return merge(listed, not_read(f"{name} may be rewritten at {place}", word.source))
        return listed

    def _listing(self, content: Path | Lines, name: str, word: Text, constraints: bool) -> Reading:
        try:
            return read_requirements(
                content,
                constraints=constraints,
                env={name: value for name, value in self.call.env.items() if is_known(value)},
                locate=partial(locate, self.call),
                seen_as=name,
                installer=self.installer,
                no_deps=self._stops_at_projects,
            )
        except PinguardError as error:
            if isinstance(content, Path) or isinstance(error, LimitError):
                raise
            return not_read(f"{name}, as the build writes it: {error.message}", word.source)

    def _group(self, word: Text) -> Reading:
        name, _, group = word.value.rpartition(":")
        path = self.call.path(name or "pyproject.toml")
        if hosted := self.call.tree.host_path(path):
            return self._project(hosted, path, groups=(group,))
        return not_read(self.call.absent(path), word.source)

    def _project(
        self, path: Path, seen: str, extras: tuple[str, ...] = (), groups: tuple[str, ...] = ()
    ) -> Reading:
        # Imported here because it is slow to import and most builds do not need it.
        from pinguard.project.pyproject.installing import read_pyproject

        return read_pyproject(
            path,
            extras=extras,
            groups=groups,
            installer=self.installer,
            selection=Selection(main=not groups),
            locate=partial(locate, self.call),
            seen_as=seen,
        )

    def readings(self) -> Iterator[Reading]:
        """Its steps in order. Requirements that cannot be resolved here become unchecked."""
        reading = self._read()
        yield from self.prebuilt.steps(reading.step)
        reading = replace(reading, step=self.prebuilt.remainder(reading.step))
        blocker = self.blocker or blocker_in(self.arguments)
        yield as_unchecked(reading, blocker) if blocker else reading


def as_unchecked(reading: Reading, why: str) -> Reading:
    step = reading.step
    named = [(d.name, d.source) for d in step.demands]
    named += [(name, step.source) for name in step.removes]
    unchecked = (replace(unchecked_step(why, source), package=name) for name, source in named)
    return Reading(gaps=(*unchecked, *reading.gaps))
