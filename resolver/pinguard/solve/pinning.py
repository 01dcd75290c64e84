"""From the pins that a file has to those that it should have."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.errors import LimitError
from pinguard.model.finding import Finding, FixKind, Verdict
from pinguard.model.remedy import Remedy
from pinguard.model.report import Pin
from pinguard.solve.caps import importers_reason
from pinguard.solve.explain import UnresolvableError
from pinguard.solve.failures import is_about_provider
from pinguard.solve.movable import is_pinned_by_user
from pinguard.solve.pin_search import PinnedSolution, find_pins
from pinguard.solve.pins import (
    Exclusion,
    covers,
    excludes,
    exclusion_for,
    is_cap,
    pins_for,
    restrictions_for,
    tidy,
    under,
)
from pinguard.solve.restrictions import MAX_WALK, Release
from pinguard.solve.solver import Solution, Solver
from pinguard.verdict.dependencies import is_fixed
from pinguard.verdict.loading.package import uses_image_gpu
from pinguard.wheels.zip.directory import InvalidArchiveError

LOOK_BACK = 5


@dataclass(frozen=True)
class Pinning:
    pins: tuple[Pin, ...]
    lifted: tuple[Pin, ...]
    solution: Solution
    """What an installer gets under `pins`; or, if they leave it nothing, the set that fails."""
    avoided: tuple[Finding, ...]
    remedies: Mapping[NormalizedName, Sequence[Remedy]]


def repin(solver: Solver, start: Solution, old: Sequence[Pin], *, allow_major: bool) -> Pinning:
    found = find_pins(solver, start, allow_major=allow_major)
    probe = _ReleaseProbe(solver, found)
    below = list(probe.exclude_older())
    new = [*found.pins, *pins_for(below, found.solution.installation, solver.dry_run)]
    review = _PinReview(probe, old, new)
    pins, solution = _installable(solver, review.pins, old, found.solution)
    overruled = [
        replace(pin, reason="the requirements insist on a release that it bars")
        for pin in review.pins
        if pin not in pins and pin in old
    ]
    exclusions, remedies = [*found.exclusions, *below], found.unfixed
    if solution.installation.versions != found.solution.installation.versions:
        # An old pin that stays leads to other releases, which may need pins of their own.
        found = find_pins(solver, solution, allow_major=allow_major, given=pins)
        pins, solution = tidy([*pins, *found.pins], old), found.solution
        exclusions, remedies = [*exclusions, *found.exclusions], {**remedies, **found.unfixed}
    kept = set(map(str, pins))
    return Pinning(
        tuple(pins),
        tuple(pin for pin in (*review.lifted, *overruled) if str(pin) not in kept),
        solution,
        tuple(dict.fromkeys(exclusion.finding for exclusion in exclusions if exclusion.finding)),
        remedies,
    )


def _installable(
    solver: Solver, pins: list[Pin], old: Sequence[Pin], fixed: Solution
) -> tuple[list[Pin], Solution]:
    """If nothing resolves, drop the new pins in the way, and old ones that the user overrules."""
    with suppress(UnresolvableError):
        return pins, solver.solve(under(pins))

    def is_dropped(pin: Pin) -> bool:
        barred = (release for release in fixed.installation.history if excludes(pin, release))
        return any(pin not in old or is_pinned_by_user(release, fixed) for release in barred)

    pins = [pin for pin in pins if not is_dropped(pin)]
    try:
        return pins, solver.solve(under(pins))
    except UnresolvableError:
        if not fixed.result.failures:
            raise
        return pins, fixed


class _ReleaseProbe:
    """Checks releases that the installer does not pick today, but could after a conflict."""

    def __init__(self, solver: Solver, pinned: PinnedSolution) -> None:
        self._solver = solver
        self._exclusions = pinned.exclusions
        self.solution = pinned.solution

    def versions(self, name: NormalizedName, *, allowed: bool = False) -> Iterator[Version]:
        return self._solver.dry_run.offered(name, self.solution.installation, allowed=allowed)

    def probe(self, release: Release, *, alone: bool) -> Solution | None:
        """The pinned set, with this release in it and whatever must move along.

        `alone` checks only its own libraries, without the GPU code that is most of a wheel.
        """
        graph = self.solution.result.graph
        children = (e.name for e in graph.edges.get(release.name, ()) if is_fixed(e.requirement))
        tied = {release.name, *graph.pinned_by(release.name), *children}
        only = [release.name] if alone else None
        others = [each for each in self._exclusions if each.release.name not in tied]
        restrictions = restrictions_for(others, self.solution, allow_major=True)
        specifiers = {**restrictions.specifiers, release.name: release.exactly}
        restrictions = replace(restrictions, specifiers=specifiers)
        try:
            solution = self._solver.solve(restrictions, only=only, gpu_code=not alone)
        except (UnresolvableError, LimitError, InvalidArchiveError):
            return None
        return solution if release.name in solution.installation.touched else None

    def exclude_older(self) -> Iterator[Exclusion]:
        """A later conflict can send pip below the chosen release, so those must load too."""
        choices, result = self.solution.installation.choices, self.solution.result
        for subject in result.environment.checked:
            name, chosen = subject.name, choices[subject.name]
            if chosen.artifact is None or subject.unread or name in result.graph.guessed:
                continue
            if not uses_image_gpu(result.environment, result.facts, subject):
                continue
            older = (v for v in self.versions(name, allowed=True) if v < chosen.version)
            for version in islice(older, LOOK_BACK):
                solution = self.probe(Release(name, version), alone=True)
                for failure in solution.result.failures if solution else ():
                    if solution and failure.package == name and failure.mend is FixKind.RELEASE:
                        yield exclusion_for(failure, solution)


class _PinReview:
    """Which of a file's pins stay. One is lifted only once a release that it excludes passes."""

    def __init__(self, probe: _ReleaseProbe, old: Sequence[Pin], new: Sequence[Pin]) -> None:
        self._probe = probe
        self._solution = probe.solution
        self._chosen = probe.solution.installation.versions
        self._old_names = {pin.name for pin in old}
        self._reasons: dict[Release, str] = {}
        self.lifted: list[Pin] = []
        uncovered = [pin for pin in old if not any(covers(each, pin) for each in new)]
        kept = [each for pin in uncovered for each in self._review(pin, new)]
        self.pins = tidy([*new, *kept], old)

    def _review(self, pin: Pin, new: Sequence[Pin]) -> list[Pin]:
        """What stays of the pin."""
        if pin.name not in self._chosen:
            if not self._sees_everything():
                return [pin]
            self.lifted.append(replace(pin, reason=f"{pin.name} is no longer installed"))
            return []
        offered = (Release(pin.name, version) for version in self._probe.versions(pin.name))
        barred = [r for r in offered if excludes(pin, r) and not any(excludes(n, r) for n in new)]
        # Lift a cap only if the release that is installed without it passes.
        chosen = Release(pin.name, self._chosen[pin.name])
        if is_cap(pin) and not (chosen in barred and self._loads(chosen)):
            return [pin]
        if is_cap(pin):
            # It can bar a hundred releases, to most of which no installer goes back.
            edges = chain.from_iterable(self._solution.result.graph.edges.values())
            wanted = [edge.requirement for edge in edges if edge.name == pin.name]
            barred = [r for r in barred if r == chosen or all(map(r.meets, wanted))][:MAX_WALK]
        passing = [release for release in barred if self._loads(release)]
        if not passing:
            return [pin]
        self.lifted.append(replace(pin, reason=f"{passing[0]} loads on this target"))
        reason = pin.reason.partition(" on: ")[2] or pin.reason
        left = (release for release in barred if release not in passing)
        return [Pin(pin.name, f"!={r.version}", self._reasons.get(r, reason)) for r in left]

    def _sees_everything(self) -> bool:
        """What could not be looked up, or was not understood, may still bring a package."""
        steps = self._solution.result.environment.unchecked_steps
        return not self._solution.unreachable and all(step.library for step in steps)

    def _loads(self, release: Release) -> bool:
        """It was read and loads, together with the pinned packages that it requires with `==`."""
        if self._chosen[release.name] == release.version:
            solution: Solution | None = self._solution
        else:
            solution = self._probe.probe(release, alone=False)
        if solution is None or solution.unreachable:
            return False
        for failure in filter(is_about_provider, solution.result.failures):
            if failure.partner == release.name:
                self._reasons.setdefault(release, importers_reason(failure, solution))
        graph = solution.result.graph
        tied = (name for name in self._old_names if release.name in graph.pinned_by(name))
        involved = {release.name, *tied}
        # A failure that rests on a guess is reported as a warning.
        return not any(
            finding.severity is not Verdict.WARN or finding.package in graph.guessed
            for finding in solution.result.findings
            if finding.package in involved or finding.partner == release.name
        )
