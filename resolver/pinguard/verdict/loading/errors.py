"""One reason for which one file cannot, or may not, load."""

from dataclasses import dataclass
from enum import Enum

from packaging.utils import NormalizedName

from pinguard.model.finding import Kind, Verdict
from pinguard.verdict.loading.layout import Library


class ErrorCause(Enum):
    ABSENT = "absent"
    OTHER_MAJOR = "other major"
    """The target has the library, or its toolkit, at another major."""
    OTHER_BUILD = "other build"
    """The wheel that it links against should bring the library, and this build does not."""
    UNINSTALLED = "uninstalled"
    """The wheel that it links against is not among the packages."""
    IMPORT_ORDER = "import order"
    UNKNOWN = "unknown"
    UNREAD = "unread"
    TOO_OLD = "too old"
    """The provider lacks a version or a symbol."""
    SHADOWED = "shadowed"
    """LD_LIBRARY_PATH puts a copy that is too old ahead of the one in a wheel."""
    STACK = "stack"


@dataclass(frozen=True)
class LoadError:
    kind: Kind
    cause: ErrorCause
    severity: Verdict
    name: str
    """The soname, version or symbol."""
    needed_by: Library | None = None
    """The library that needs it; None where Python code does."""
    provider: Library | None = None
    """The library that should have defined it."""
    partner: NormalizedName | None = None
    remark: str | None = None
    loaded_through: tuple[Library, ...] = ()
    """`needed_by`, and the libraries that loaded it."""


def unread_error(name: str, reason: str) -> LoadError:
    return LoadError(Kind.NOT_CHECKED, ErrorCause.UNREAD, Verdict.UNCHECKED, name, remark=reason)
