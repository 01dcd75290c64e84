"""The kinds of failure that the searches tell apart, and when two failures are the same."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.finding import Finding, FixKind, Kind


def fails_alone(failure: Finding) -> bool:
    return failure.mend is FixKind.RELEASE and not (failure.partner or failure.culprit)


def is_about_provider(failure: Finding) -> bool:
    """The package's Python code or extension expects another release of its partner."""
    kinds = (Kind.MISSING_MODULE, Kind.MISSING_NAME, Kind.ABI_MISMATCH)
    return failure.mend is FixKind.PARTNER and failure.kind in kinds


def is_picked_by_partner(failure: Finding) -> bool:
    """The wheel fails by itself, and is installed because of its partner's release."""
    return failure.mend is FixKind.PARTNER and failure.kind is Kind.MISSING_LIBRARY


def is_pair(failure: Finding) -> bool:
    return failure.mend is not FixKind.PARTNER and bool(failure.partner or failure.culprit)


def to_fix_first(failures: Sequence[Finding]) -> list[Finding]:
    """Releases that fail by themselves, then one pair, then the rest."""
    own = [each for each in failures if fails_alone(each)]
    pairs = [each for each in failures if each.partner or each.culprit]
    pairs = [each for each in pairs if each.mend is not FixKind.SYSTEM]
    return own or [each for each in pairs if each.package == pairs[0].package] or list(failures)


class FailureKey(NamedTuple):
    """A package's failures are fixed together, but for those that have a fix of their own."""

    package: NormalizedName | None
    by_os_package: bool
    provider: NormalizedName | None


def key_of(failure: Finding) -> FailureKey:
    provider = failure.partner if is_about_provider(failure) else None
    return FailureKey(failure.package, failure.mend is FixKind.SYSTEM, provider)


def is_among(failure: Finding, earlier: Sequence[Finding]) -> bool:
    return any(
        (failure.package, failure.kind, failure.mend) == (each.package, each.kind, each.mend)
        and key_of(failure) == key_of(each)
        and (failure.mend is not FixKind.SYSTEM or set(failure.missing) <= set(each.missing))
        for each in earlier
    )


def causes(failures: Iterable[Finding]) -> set[object]:
    """What stays the same when another release fails in the same way."""
    return {
        (each.package, each.kind, each.partner, name)
        for each in failures
        for name in (each.mend in (FixKind.SYSTEM, FixKind.OTHER) and each.missing) or [None]
    }
