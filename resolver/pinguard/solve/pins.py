"""From vetoes to the lines of a constraint file: holes, and caps."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.model.report import Move, Pin
from pinguard.solve.restrictions import Release, Restrictions
from pinguard.solve.vetoes import Veto

Versions = Mapping[NormalizedName, Version]


def pins_for(
    vetoes: Iterable[Veto], chosen: Versions, offered: Callable[[NormalizedName], Iterable[Version]]
) -> list[Pin]:
    excluded: dict[NormalizedName, dict[Version, str]] = defaultdict(dict)
    for veto in vetoes:
        for release, reason in _exclusions(veto, chosen):
            excluded[release.name].setdefault(release.version, reason)
    pins = (
        pin
        for name, reasons in excluded.items()
        for pin in _lines(name, reasons, offered(name), chosen.get(name))
    )
    return sorted(pins, key=pin_order)


def _exclusions(veto: Veto, chosen: Versions) -> Iterator[tuple[Release, str]]:
    if veto.beside is None:
        yield veto.release, veto.reason
        yield from ((each, f"pins {veto.release}, which {veto.reason}") for each in veto.lockstep)
        return
    # A constraint cannot name a pair, so it names the side that had to give way.
    for side, other in ((veto.release, veto.beside), (veto.beside, veto.release)):
        passed_over = side.name in chosen and side.version > chosen[side.name]
        if passed_over or chosen.get(other.name) == other.version:
            yield side, veto.reason


def _lines(
    name: NormalizedName,
    reasons: Mapping[Version, str],
    offered: Iterable[Version],
    chosen: Version | None,
) -> Iterator[Pin]:
    def spares_chosen(specifier: str) -> bool:
        return chosen is None or SpecifierSet(specifier).contains(chosen, prereleases=True)

    # Two or more failing releases with none newer that passes are a move, not a slip.
    run = list(takewhile(reasons.__contains__, offered))
    # `<` takes no local part, and naming a pre-release in it would let all pre-releases in.
    cap = f"<{run[-1].public}" if len(run) > 1 and not run[-1].is_prerelease else None
    if cap and spares_chosen(cap):
        yield Pin(name, cap, f"from {run[-1]} on: {reasons[run[-1]]}")
    else:
        run = []
    for version, reason in reasons.items():
        if (not run or version < run[-1]) and spares_chosen(f"!={version}"):
            yield Pin(name, f"!={version}", reason)


def pin_order(pin: Pin) -> tuple[str, list[tuple[Version, str]]]:
    parts = ((Version(s.version.rstrip(".*")), s.operator) for s in SpecifierSet(pin.specifier))
    return pin.name, sorted(parts)


def under(pins: Iterable[Pin]) -> Restrictions:
    specifiers: dict[NormalizedName, SpecifierSet] = defaultdict(SpecifierSet)
    for pin in pins:
        specifiers[pin.name] &= pin.specifier
    return Restrictions(dict(specifiers))


def moves_between(before: Versions, after: Versions) -> tuple[Move, ...]:
    moves = (Move(name, before.get(name), after.get(name)) for name in sorted({*before, *after}))
    return tuple(move for move in moves if move.before != move.after)
