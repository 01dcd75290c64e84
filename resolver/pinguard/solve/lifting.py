"""Which of the pins already in a file still stand. One is lifted only on evidence."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.finding import Verdict
from pinguard.model.report import Pin
from pinguard.solve.mend import Mending
from pinguard.solve.pins import pin_order
from pinguard.solve.probe import Prober
from pinguard.solve.restrictions import MAX_WALK, Release
from pinguard.solve.solver import Solution


@dataclass
class Revision:
    pins: list[Pin] = field(default_factory=list)
    lifted: list[Pin] = field(default_factory=list)


class Reviser:
    def __init__(self, prober: Prober, mending: Mending, old: Sequence[Pin]) -> None:
        self._prober = prober
        self._solution = mending.solution
        self._chosen = mending.solution.installation.versions
        self._old = old
        self._pinned = {pin.name for pin in old}

    def revise(self, new: Sequence[Pin]) -> Revision:
        # A line that stays keeps its reason, so that the file changes only when a pin does.
        kept = {str(pin): pin for pin in self._old}
        revision = Revision([kept.get(str(pin), pin) for pin in new])
        for pin in self._old:
            if pin not in revision.pins:
                self._review(pin, revision)
        unique = {str(pin): pin for pin in reversed(revision.pins)}
        revision.pins = sorted(unique.values(), key=pin_order)
        return revision

    def _review(self, pin: Pin, revision: Revision) -> None:
        if pin.name not in self._chosen:
            if self._is_gone(pin.name):
                revision.lifted.append(replace(pin, reason=f"{pin.name} is no longer installed"))
            else:
                revision.pins.append(pin)
            return
        others = [each for each in revision.pins if each.name == pin.name]
        specifier = SpecifierSet(pin.specifier)
        barred = [v for v in self._prober.versions(pin.name) if v not in specifier]
        open_again = [v for v in barred if all(v in SpecifierSet(o.specifier) for o in others)]
        if barred and not open_again:
            return  # A wider pin has taken it in.
        verdicts = {v: self._verdict(Release(pin.name, v)) for v in islice(open_again, MAX_WALK)}
        passing = [version for version, verdict in verdicts.items() if verdict is Verdict.OK]
        # A cap falls only to the release that would be installed without it.
        decisive = pin.specifier.startswith("!=") or self._chosen[pin.name] in passing
        if not passing or not decisive:
            revision.pins.append(pin)
            return
        revision.lifted.append(replace(pin, reason=f"{pin.name} {passing[0]} loads on this target"))
        revision.pins += _holes(pin, (v for v in open_again if v not in passing))

    def _is_gone(self, name: NormalizedName) -> bool:
        """What could not be looked up may depend on it."""
        installation = self._solution.installation
        distributions = self._solution.outcome.distributions.values()
        unreached = any(d.unread and d.artifact and d.artifact.is_wheel for d in distributions)
        gaps = self._solution.outcome.trial.environment.gaps
        return not (installation.gaps or unreached or any(gap.package == name for gap in gaps))

    def _verdict(self, release: Release) -> Verdict:
        """OK if it was read and loads, together with all that it brings along."""
        if self._chosen[release.name] == release.version:
            solution: Solution | None = self._solution
        else:
            solution = self._prober.probe(release, alone=False)
        if solution is None or solution.installation.gaps:
            return Verdict.UNCHECKED
        graph = solution.outcome.graph
        for finding in solution.outcome.findings:
            name = finding.package
            involved = release.name in (name, finding.partner)
            if name and (
                involved or (name in self._pinned and release.name in graph.lockstep(name))
            ):
                if finding.severity is Verdict.FAIL:
                    return Verdict.FAIL
                if finding.severity is Verdict.UNCHECKED:
                    return Verdict.UNCHECKED
        return Verdict.OK


def _holes(cap: Pin, versions: Iterable[Version]) -> list[Pin]:
    reason = cap.reason.partition(" on: ")[2] or cap.reason
    return [Pin(cap.name, f"!={version}", reason) for version in versions]
