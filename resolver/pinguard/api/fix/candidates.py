"""The ways in which one failure might be fixed, the best first. The search checks each."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import NormalizedName

from pinguard.api.fix.draft import Draft
from pinguard.api.fix.requirements import RequirementEdits
from pinguard.api.jobs import Job
from pinguard.api.locks.lock import Lock, locks_of
from pinguard.api.plan.renames import respelt
from pinguard.api.run import solver_for
from pinguard.api.target import find_target
from pinguard.model.build import Build, OsPackage, RequirementLine, Step
from pinguard.model.errors import PinguardError
from pinguard.model.finding import Finding, FixKind
from pinguard.model.remedy import (
    AddOsPackages,
    AddRequirement,
    Combined,
    Fix,
    Remedy,
    SetVariable,
    UseImage,
)
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import causes
from pinguard.solve.own_lines import OwnLineSearch, lines_of
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.solver import Solution, Solver
from pinguard.targets.extend import extend
from pinguard.targets.remedies import nearest_images
from pinguard.verdict.gpu.builds import toolkit_named_in
from pinguard.wheels.repository import Repository
from pinguard.wiring.edits import NotEditableError
from pinguard.wiring.final_stage import FinalStage, with_image


class CandidateFix(NamedTuple):
    """With neither a draft nor a job, it is checked already and left to the user."""

    fix: Fix
    draft: Draft | None = None
    """The files, if `fix` can make it."""
    job: Job | None = None
    """The job as it would be, if the user must make it."""


@dataclass
class FixFinder:
    """For one job, as it is under `draft`. Use it within `draft.reading()`."""

    job: Job
    solution: Solution
    draft: Draft
    repository: Repository

    def of(self, failure: Finding) -> Iterator[CandidateFix]:
        moves_first = failure.mend in (FixKind.RELEASE, FixKind.PARTNER)
        yield from self._moves(failure) if moves_first else ()
        remedies = (*self._renames(failure), *failure.remedies)
        for remedy in (each for given in remedies for each in _alternatives(given)):
            with suppress(PinguardError):  # The next may do.
                yield from self._remedy(remedy, failure)
        yield from () if moves_first else self._moves(failure)

    def bounds(self, failure: Finding) -> Iterator[CandidateFix]:
        """For an installer that no constraint file reaches: the pins, in the user's own file."""
        solver, pins = self._solver(self._opened), failure.moves
        exact = {each.name: Release(each.name, each.version).exactly for each in pins}
        edits = self._edits(solver, solver.solve(Restrictions(exact)), ())
        for each in pins:
            edits.bound(each.name, None)
        yield self._candidate(edits, failure)

    def _renames(self, failure: Finding) -> Iterator[Remedy]:
        """`cupy-cuda12x` has another name for the image's CUDA."""
        name, cuda = failure.package, self.job.target.cuda
        if name and cuda and toolkit_named_in(name) and (new := respelt(name, cuda.major)) != name:
            yield AddRequirement(new, replaces=name)

    @cached_property
    def _locks(self) -> dict[NormalizedName, Lock]:
        """The lock that holds each package."""
        steps = self.job.build.steps
        locks = locks_of(steps, self.draft.roots)
        return {line.name: lock for s in steps for lock in locks for line in lock.lines(s)}

    @cached_property
    def _opened(self) -> list[Step]:
        steps = list(self.job.build.steps)
        for lock in dict.fromkeys(self._locks.values()):
            steps = [lock.opened(step, self.solution.result.graph) for step in steps]
        return steps

    def _solver(self, steps: Sequence[Step]) -> Solver:
        return solver_for(self.job, steps, self.repository)

    def _edits(
        self, solver: Solver, after: Solution, names: Sequence[NormalizedName]
    ) -> RequirementEdits:
        before, now = self.solution.installation.versions, after.installation.versions
        moved = [*names, *(name for name in before if before[name] != now.get(name))]
        locks = list(dict.fromkeys(self._locks[name] for name in moved if name in self._locks))
        return RequirementEdits(self._opened, locks, solver, self.solution, after)

    def _candidate(
        self, edits: RequirementEdits, failure: Finding, gives: str = ""
    ) -> CandidateFix:
        assert failure.package
        edits.complete(failure.package)
        said = ", ".join(dict.fromkeys(edits.words))
        words = f"{said}, which gives {gives}" if said and gives else said or "refresh the lock"
        try:
            return CandidateFix(Fix(words), edits.applied(self.draft))
        except NotEditableError as error:
            source = failure.source
            return CandidateFix(Fix(words, source, obstacle=error.message if source else None))

    def _solved_near(self, solver: Solver) -> Solution:
        """As a lock's tool would: what is locked stays if it can."""
        now = self.solution.installation.versions
        return solver.solve(Restrictions(preferred={n: now[n] for n in self._locks if n in now}))

    def _caught_up(self, failure: Finding) -> CandidateFix | None:
        """The sources of a lock have the fix already, and the lock is behind them."""
        with suppress(UnresolvableError):
            after = self._solved_near(solver := self._solver(self._opened))
            edits = self._edits(solver, after, ())
            if edits.locks and not causes([failure]) & causes(after.result.failures):
                return self._candidate(edits, failure)
        return None

    def _moves(self, failure: Finding) -> Iterator[CandidateFix]:
        if self._locks and (candidate := self._caught_up(failure)):
            yield candidate
            return
        allow_major = self.job.options.allow_major
        search = OwnLineSearch(self._solver, self._opened, self.solution, self._locks, allow_major)
        for move in search.moves(failure):
            name = move.after.name
            edits = self._edits(move.solver, move.solution, ())
            for line in sorted(move.lines, key=lambda line: line.name != name):
                edits.change(line)
            if name in self._locks:
                edits.bound(name, self._locks[name])
            is_named = any(each.endswith(f"=={move.after.version}") for each in edits.words)
            yield self._candidate(edits, failure, "" if is_named else str(move.after))

    def _remedy(self, remedy: Remedy, failure: Finding) -> Iterator[CandidateFix]:
        job, draft, build = self.job, self.draft, self.job.build
        stage = build.dockerfile and FinalStage(build.dockerfile, build.stage)
        match remedy:
            case AddOsPackages() if stage:
                edits = stage.with_os_packages(remedy)
                yield from (CandidateFix(Fix(str(remedy)), draft.with_edit(edit)) for edit in edits)
            case AddOsPackages() if job.target.distro and job.target.distro.installer:
                added = (OsPackage(name, job.target.distro.installer) for name in remedy.packages)
                target = extend(job.target, Build(os_packages=tuple(added)))
                yield CandidateFix(
                    Fix(str(remedy), command=str(remedy)), job=replace(job, target=target)
                )
            case SetVariable() if stage:
                words = str(replace(remedy, comment=""))
                yield CandidateFix(Fix(words), draft.with_edit(stage.with_variable(remedy)))
            case UseImage():
                yield from self._images(remedy)
            case AddRequirement():
                yield from self._added(remedy, failure)

    def _images(self, remedy: UseImage) -> Iterator[CandidateFix]:
        """Another CUDA or ROCm may need another driver, so only a fuller flavour is an edit."""
        job, build = self.job, self.job.build
        source = build.image_source if build.image == job.target.name else None
        for image in nearest_images(job.target, remedy):
            with suppress(PinguardError):
                if source and build.image and not remedy.needs:
                    edit = with_image(source, build.image, image)
                    yield CandidateFix(Fix(f"use {image}"), self.draft.with_edit(edit))
            with suppress(PinguardError):
                options = replace(job.options, image=image, root=None, snapshot=None, offline=True)
                target = find_target(options, job.config, build)
                yield CandidateFix(Fix(f"use {image}", source), job=replace(job, target=target))

    def _added(self, remedy: AddRequirement, failure: Finding) -> Iterator[CandidateFix]:
        package = failure.package or next(iter(self.solution.result.graph.lines))
        if remedy.replaces:
            lines = [line for line in lines_of(self._opened) if line.name == remedy.replaces]
            if lines and package not in self._locks and not any(line.hashes for line in lines):
                edits = self._edits(self._solver(self._opened), self.solution, ())
                for line in lines:
                    edits.rename(line, remedy.name)
                yield CandidateFix(Fix(edits.words[0]), edits.applied(self.draft))
            return
        wanted = Requirement(remedy.name)
        *earlier, last = self._opened
        solver = self._solver(
            [*earlier, replace(last, demands=(*last.demands, RequirementLine(wanted)))]
        )
        edits = self._edits(solver, self._solved_near(solver), [package])
        edits.add(wanted, beside=package)
        candidate = self._candidate(edits, replace(failure, package=package))
        steps = tuple(each.step for each in solver.dry_run.finders)
        by_hand = replace(self.job, build=replace(self.job.build, steps=steps))
        yield candidate if candidate.draft else candidate._replace(job=by_hand)


def _alternatives(remedy: Remedy) -> Iterator[Remedy]:
    """Of parts that are all needed, each fixes some of the failure, and the next round the rest."""
    if isinstance(remedy, Combined):
        yield from (each for part in remedy.parts for each in _alternatives(part))
    else:
        yield remedy
