"""From exclusions to the `!=` and `<` lines of a constraint file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.report import Move, Pin
from pinguard.solve.exclusions import Exclusion
from pinguard.solve.install import DryRun, Installation
from pinguard.solve.restrictions import Release, Restrictions

Versions = Mapping[NormalizedName, Version]


def pins_for(
    exclusions: Iterable[Exclusion], installation: Installation, dry_run: DryRun
) -> list[Pin]:
    chosen = installation.versions
    excluded: dict[NormalizedName, dict[Version, str]] = defaultdict(dict)
    failing = set()
    # Prefer the reason for which a release fails by itself to that of a pair.
    for exclusion in sorted(exclusions, key=lambda exclusion: exclusion.beside is not None):
        for release, reason in _excluded_releases(exclusion, chosen):
            excluded[release.name].setdefault(release.version, reason)
            if exclusion.finding:
                failing.add(release)
    pins = []
    for name, reasons in excluded.items():
        pins += [Pin(name, f"!={version}", reason) for version, reason in reasons.items()]
        newest = takewhile(reasons.__contains__, dry_run.offered(name, installation))
        # If the newest two or more releases all fail, later ones will too: cap them.
        run = [version for version in newest if Release(name, version) in failing]
        # `<` takes no local part, and naming a pre-release in it would let all pre-releases in.
        if len(run) > 1 and not run[-1].is_prerelease:
            pins.append(Pin(name, f"<{run[-1].public}", f"from {run[-1]} on: {reasons[run[-1]]}"))
    return tidy(
        pin
        for pin in pins
        if pin.name not in chosen or not excludes(pin, Release(pin.name, chosen[pin.name]))
    )


def _excluded_releases(exclusion: Exclusion, chosen: Versions) -> Iterator[tuple[Release, str]]:
    if exclusion.beside is None:
        yield exclusion.release, exclusion.reason
        yield from (
            (each, f"pins {exclusion.release}, which {exclusion.reason}")
            for each in exclusion.pinned_by
        )
        return
    # A constraint cannot name a pair, so it names the side that was moved.
    for side, other in (
        (exclusion.release, exclusion.beside),
        (exclusion.beside, exclusion.release),
    ):
        passed_over = side.name in chosen and side.version > chosen[side.name]
        if passed_over or chosen.get(other.name) == other.version:
            yield side, exclusion.reason


def excludes(pin: Pin, release: Release) -> bool:
    specifier = SpecifierSet(pin.specifier)
    return pin.name == release.name and not specifier.contains(release.version, prereleases=True)


def is_cap(pin: Pin) -> bool:
    return pin.specifier.startswith("<")


def covers(pin: Pin, other: Pin) -> bool:
    """It excludes all that the other does."""
    if pin.name != other.name or not is_cap(pin):
        return str(pin) == str(other)
    return _version(pin) <= _version(other)


def tidy(pins: Iterable[Pin], old: Iterable[Pin] = ()) -> list[Pin]:
    """Sorted, with none that another covers. An old line keeps its reason, and so its bytes."""
    kept = {str(pin): pin for pin in old}
    result: list[Pin] = []
    for pin in sorted(pins, key=lambda pin: (pin.name, _version(pin), not is_cap(pin))):
        if not (result and covers(result[-1], pin)):
            result.append(kept.get(str(pin), pin))
    return result


def _version(pin: Pin) -> Version:
    return Version(pin.specifier.lstrip("!=<").removesuffix(".*"))


def under(pins: Iterable[Pin]) -> Restrictions:
    specifiers: dict[NormalizedName, SpecifierSet] = defaultdict(SpecifierSet)
    for pin in pins:
        specifiers[pin.name] &= pin.specifier
    return Restrictions(dict(specifiers))


def moves_between(before: Versions, after: Versions) -> tuple[Move, ...]:
    moves = (Move(name, before.get(name), after.get(name)) for name in sorted({*before, *after}))
    return tuple(move for move in moves if move.before != move.after)
