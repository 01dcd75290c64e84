"""The change proposed for one branch, and the marks by which a later run recognises it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

_MARK = re.compile(
    r"^<!-- pinguard 1 pins=(\w+) state=(\w+) packages=([a-z0-9,-]*) -->\r?$", re.MULTILINE
)
_ANY_MARK = re.compile(r"^<!-- pinguard ([0-9]+) ", re.MULTILINE)
_TRAILER = re.compile(r"^Pinguard-Change: (\w+) (\w+)$", re.MULTILINE)


@dataclass(frozen=True)
class Mark:
    """The last line of a pull request's body, which the forge does not show."""

    pins: str
    """A digest of the pins that are added and lifted. Closing the pull request declines these."""
    state: str
    """A digest of the files and of the versions that move."""
    packages: tuple[str, ...]
    """The packages whose verdicts led to the change."""

    def __str__(self) -> str:
        fields = f"pins={self.pins} state={self.state} packages={','.join(self.packages)}"
        return f"<!-- pinguard 1 {fields} -->"


@dataclass(frozen=True)
class FileEdit:
    before: bytes | None = field(repr=False)
    after: bytes = field(repr=False)


@dataclass(frozen=True)
class Change:
    title: str
    body: str
    """Ends with `mark`."""
    mark: Mark
    edits: Mapping[str, FileEdit]
    """By path from the root of the repository."""


@dataclass(frozen=True)
class Proposal:
    branch: str
    change: Change | None
    """None if the target needs none."""
    inputs: frozenset[str]
    """The files of the repository from which it was worked out."""
    cleared: frozenset[str]
    """Packages that were read and do not fail."""
    failing: frozenset[str]
    """Packages that fail, or could not be checked."""
    complete: bool
    """True if a package that is in neither set is known not to be installed."""
    by_hand: tuple[str, ...] = ()
    """Steps that the user must take, such as to refresh a lock."""

    def settles(self, mark: Mark) -> bool:
        """Every package of the marked pull request now passes, or is no longer installed."""
        return not self.by_hand and all(
            name not in self.failing and (self.complete or name in self.cleared)
            for name in mark.packages
        )


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def digest_of_edits(edits: Mapping[str, FileEdit]) -> str:
    return digest(*((path, edits[path].before, edits[path].after) for path in sorted(edits)))


def read_mark(body: str) -> Mark | None:
    found = _MARK.search(body)
    return found and Mark(found[1], found[2], tuple(filter(None, found[3].split(","))))


def has_newer_mark(body: str) -> bool:
    return any(version != "1" for version in _ANY_MARK.findall(body))


def closed_body(body: str) -> str:
    """Without its mark, a pull request that pinguard closed does not count as declined."""
    return f"{_MARK.sub('', body).rstrip()}\n\nClosed by pinguard: no longer needed.\n"


def commit_message(change: Change, tree: str) -> str:
    return f"{change.title}\n\nPinguard-Change: {digest_of_edits(change.edits)} {tree}\n"


def edits_in_commit(tree: str, message: str) -> str | None:
    """The digest of its edits, if pinguard made the commit.

    The trailer names the tree, so a commit that a person has amended or rebased is theirs.
    """
    found = _TRAILER.search(message)
    return found[1] if found and found[2] == tree else None
