"""The edits to requirements that lead an installer, or a lock's tool, to the checked releases."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName, canonicalize_name
from packaging.version import Version

from pinguard.api.fix.draft import Draft
from pinguard.api.locks.lock import Lock, LockChange, locks_made_from
from pinguard.model.build import RequirementLine, Step
from pinguard.net.urls import is_remote, local_path
from pinguard.project.text import read_text
from pinguard.solve.own_lines import lines_of
from pinguard.solve.pins import moves_between
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.dependencies import is_exact
from pinguard.wiring.edits import Edit, NotEditableError
from pinguard.wiring.requirement_text import RequirementText, spelt, with_toml_entry
from pinguard.wiring.uv import KEY

_LineEdit = tuple[RequirementLine, Callable[[RequirementText], Edit]]


def admitting(wanted: Requirement, version: Version, offered: Sequence[Version]) -> str:
    """A specifier in the style of the old one, of which `version` is the newest offered."""
    if wanted.url or is_exact(wanted.specifier):
        is_local = wanted.url or "+" in str(wanted.specifier)
        return f"=={version if is_local else version.public}"
    clauses = []
    for each in sorted(wanted.specifier, key=lambda each: each.operator[0] in "<!"):
        digits = len(each.version.removesuffix(".*").split("."))
        short = ".".join(map(str, (*version.release, 0, 0, 0)[:digits]))
        if each.contains(version, prereleases=True):
            clauses.append(str(each))
        elif each.operator in ("==", "~="):
            clauses.append(f"=={short}.*" if each.operator == "==" else f"~={short}")
        elif each.operator[0] == ">":
            clauses.append(f">={version.public}")
    later = list(SpecifierSet(",".join(clauses)).filter(v for v in offered if v > version))
    if later:
        clauses = [*(each for each in clauses if each[0] != "<"), _below(min(later), version)]
    return ",".join(clauses) or f">={version.public}"


def _below(later: Version, version: Version) -> str:
    is_apart = Version(later.base_version) > version
    return f"<{later.base_version}" if is_apart else f"<={version.public}"


@dataclass
class RequirementEdits:
    """Collects what takes a build from `before` to `after`, and words for it."""

    steps: Sequence[Step]
    """With what each lock is made from in the lock's place."""
    locks: Sequence[Lock]
    solver: Solver
    before: Solution
    after: Solution
    words: list[str] = field(default_factory=list)
    _edits: list[_LineEdit] = field(default_factory=list)
    _uv_constraints: list[tuple[Path, Requirement]] = field(default_factory=list)
    _settled: set[NormalizedName] = field(default_factory=set)

    def change(self, line: RequirementLine) -> None:
        name, wanted = line.name, line.requirement
        new = admitting(wanted, self.after.installation.versions[name], self._offered(name))
        self.words.append(f"change {wanted.name}{'' if wanted.url else wanted.specifier} to {new}")
        hashes = self._hashes(name) if line.hashes else []
        self._edits.append((line, lambda text: text.with_specifier(new, hashes)))
        self._settled.add(name)

    def bound(self, name: NormalizedName, lock: Lock | None, *, always: bool = True) -> None:
        """Keep the failing release from coming back. Unless `always`, only keep out newer ones."""
        old, new = (each.installation.versions[name] for each in (self.before, self.after))
        own = [line for line in lines_of(self.steps) if line.name == name]
        own = [line for line in own if not _is_in(line, self.locks) and not line.fallback]
        admitted = SpecifierSet(",".join(str(line.requirement.specifier) for line in own))
        later = list(admitted.filter(each for each in self._offered(name) if each > new))
        clauses = [f">={new.public}"] if always and old < new and old in admitted else []
        if later and (new < old or not (lock and lock.takes_versions)):
            clauses.append(_below(min(later), new))
        if name in self._settled or not clauses:
            return
        self._settled.add(name)
        wanted = Requirement(name + ",".join(clauses))
        if own:
            self.words.append(f"require {spelt(wanted)}")
            self._edits.append((own[0], lambda text: text.with_clause(",".join(clauses))))
        elif lock and lock.tool == "uv":
            self.words.append(f"require {spelt(wanted)}")
            self._uv_constraints.append((lock.source, wanted))
        else:
            self.add(wanted, beside=name)

    def add(self, wanted: Requirement, beside: NormalizedName) -> None:
        """Next to the requirement that brings `beside` in."""
        graph = self.before.result.graph
        tops = {beside, *graph.dependents([beside])}
        lines = [d for step in self.steps for d in step.demands if not _is_in(d, self.locks)]
        line = max(lines, key=lambda d: (d.name == beside, d.name in tops), default=None)
        if line is None:
            raise NotEditableError("no file of the project lists its requirements")
        name, hashes = canonicalize_name(wanted.name), []
        if line.hashes:
            wanted = Requirement(f"{name}=={self.after.installation.versions[name]}")
            hashes = self._hashes(name)
        self.words.append(f"add {spelt(wanted)} to the requirements")
        self._edits.insert(0, (line, lambda text: text.with_sibling(wanted, hashes)))
        self._settled.add(name)

    def rename(self, line: RequirementLine, name: str) -> None:
        self.words.append(f"use {name} in place of {line.requirement.name}")
        self._edits.append((line, lambda text: text.renamed(name)))

    def complete(self, package: NormalizedName) -> None:
        """Add what follows from the edits. `package` is the one that failed."""
        for lock in (each for each in self.locks if not each.takes_versions):
            for name in self._lock_change(lock).upgrades:
                self.bound(name, lock, always=False)
        # With one hash in a file, pip installs only what the file lists.
        if any(line.hashes for line, _ in self._edits):
            listed = {line.name for line in lines_of(self.steps)} | self._settled
            for name in sorted(self.after.installation.versions.keys() - listed):
                self.add(Requirement(name), beside=package)

    def applied(self, draft: Draft) -> Draft:
        start = draft
        # From the last line up, so that no edit moves the line of the next.
        for line, edit in sorted(self._edits, key=lambda each: -_number(each[0])):
            if line.locked:
                raise NotEditableError(f"{line.source} is a lock whose source was not found")
            with draft.reading():
                draft = draft.with_edit(edit(RequirementText(line)))
        for path, wanted in self._uv_constraints:
            with draft.reading():
                draft = draft.with_edit(with_toml_entry(path, ("tool", "uv", KEY), wanted))
        edited = (path for path, file in draft.texts.items() if file != start.texts.get(path))
        behind = [lock for path in edited for lock in locks_made_from(path, draft.roots)]
        # A Poetry project in which uv was once run has a uv.lock that locks nothing.
        names = self.before.installation.versions
        behind = [
            lock for lock in behind if names.keys() & re.findall(r"[\w-]+", read_text(lock.path))
        ]
        for lock in dict.fromkeys((*self.locks, *behind)):
            draft = draft.with_lock(self._lock_change(lock))
        return draft

    def _lock_change(self, lock: Lock) -> LockChange:
        moves = moves_between(self.before.installation.versions, self.after.installation.versions)
        follows = self.after.result.graph.pinned_by
        upgrades = {m.name: m.after for m in moves if m.before and m.after and not follows(m.name)}
        return LockChange(lock, {move.name: move.after for move in moves}, upgrades)

    def _offered(self, name: NormalizedName) -> list[Version]:
        return list(self.solver.dry_run.offered(name, self.after.installation))

    def _hashes(self, name: NormalizedName) -> list[str]:
        """Of all files of the release, as pip-compile lists them."""
        choice = self.after.installation.choices[name]
        finder = next(each for each in self.solver.dry_run.finders if each.step is choice.step)
        files = finder.releases(name).files(choice.version)
        local = (local_path(file.url) for file in files if not (file.sha256 or is_remote(file.url)))
        read = (sha256(path.read_bytes()).hexdigest() for path in local)
        return sorted({*(file.sha256 for file in files if file.sha256), *read})


def _is_in(line: RequirementLine, locks: Iterable[Lock]) -> bool:
    return any(line.source and Path(line.source.path).resolve() == lock.path for lock in locks)


def _number(line: RequirementLine) -> int:
    return (line.source and line.source.line) or 0
