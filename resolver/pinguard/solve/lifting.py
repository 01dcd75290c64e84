"""Which of a file's pins stay. One is lifted only once a release that it bars has passed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from pinguard.model.finding import Verdict
from pinguard.model.report import Pin
from pinguard.solve.pins import covers, excludes, is_cap, tidy
from pinguard.solve.probe import ReleaseProbe
from pinguard.solve.restrictions import MAX_WALK, Release
from pinguard.solve.solver import Solution


@dataclass
class Revision:
    pins: list[Pin] = field(default_factory=list)
    lifted: list[Pin] = field(default_factory=list)


class PinReview:
    def __init__(self, probe: ReleaseProbe, fixed: Solution, old: Sequence[Pin]) -> None:
        self._probe = probe
        self._solution = fixed
        self._chosen = fixed.installation.versions
        self._old = old
        self._pinned = {pin.name for pin in old}

    def revise(self, new: Sequence[Pin]) -> Revision:
        revision = Revision([*new])
        for pin in self._old:
            if not any(covers(each, pin) for each in new):
                self._review(pin, new, revision)
        return replace(revision, pins=tidy(revision.pins, self._old))

    def _review(self, pin: Pin, new: Sequence[Pin], revision: Revision) -> None:
        if pin.name not in self._chosen:
            if self._sees_everything():
                revision.lifted.append(replace(pin, reason=f"{pin.name} is no longer installed"))
            else:
                revision.pins.append(pin)
            return
        offered = (Release(pin.name, version) for version in self._probe.versions(pin.name))
        barred = [r for r in offered if excludes(pin, r) and not any(excludes(n, r) for n in new)]
        # Lift a cap only if the release that is installed without it passes.
        chosen = Release(pin.name, self._chosen[pin.name])
        if is_cap(pin) and not (chosen in barred and self._loads(chosen)):
            revision.pins.append(pin)
        elif passing := [release for release in barred[:MAX_WALK] if self._loads(release)]:
            revision.lifted.append(replace(pin, reason=f"{passing[0]} loads on this target"))
            revision.pins += _single_exclusions(
                pin, (r.version for r in barred if r not in passing)
            )
        else:
            revision.pins.append(pin)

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
        graph = solution.result.graph
        involved = {release.name, *(n for n in self._pinned if release.name in graph.pinned_by(n))}
        # A failure that rests on a guess is reported as a warning.
        return not any(
            finding.severity is not Verdict.WARN or finding.package in graph.guessed
            for finding in solution.result.findings
            if finding.package in involved or finding.partner == release.name
        )


def _single_exclusions(cap: Pin, versions: Iterable[Version]) -> list[Pin]:
    reason = cap.reason.partition(" on: ")[2] or cap.reason
    return [Pin(cap.name, f"!={version}", reason) for version in versions]
