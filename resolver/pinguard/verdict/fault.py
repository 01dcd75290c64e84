"""One reason for which one file cannot, or may not, load."""

from dataclasses import dataclass
from enum import Enum

from packaging.utils import NormalizedName

from pinguard.model.finding import Kind, Verdict
from pinguard.verdict.layout import Library


class Cause(Enum):
    ABSENT = "absent"
    OTHER_MAJOR = "other major"
    """The target has the library, or its toolkit, at another major."""
    OTHER_BUILD = "other build"
    """The wheel that it links against should bring the library, and this build does not."""
    UNINSTALLED = "uninstalled"
    """The wheel that it links against is not among the packages."""
    IMPORT_ORDER = "import order"
    IN_DOUBT = "in doubt"
    UNREAD = "unread"
    TOO_OLD = "too old"
    """The provider lacks a version or a symbol."""
    SHADOWED = "shadowed"
    """LD_LIBRARY_PATH puts an unfit copy ahead of the fit one in a wheel."""
    STACK = "stack"


@dataclass(frozen=True)
class Fault:
    kind: Kind
    cause: Cause
    severity: Verdict
    name: str
    """The soname, version or symbol."""
    culprit: Library | None = None
    """The object that asks for it; None where Python code does."""
    provider: Library | None = None
    """The library that should have offered it, or that only happens to."""
    partner: NormalizedName | None = None
    remark: str | None = None
    rests_on: tuple[Library, ...] = ()
    """The objects through which the culprit was reached, itself included."""


def unread_fault(name: str, reason: str) -> Fault:
    return Fault(Kind.NOT_CHECKED, Cause.UNREAD, Verdict.UNCHECKED, name, remark=reason)
