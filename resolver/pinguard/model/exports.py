"""A library's exported symbols as one sorted string of bytes.

torch alone exports 100,000. As a set of `str` they take three times the memory, and building
that set would be most of a run that is answered from the cache.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Set

_BLOCK = 2048


class Exports(Set[str]):
    """Holds each `NAME@VERSION` or `NAME@`, and counts its plain `NAME` as a member too."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        """Sorted entries, each behind a NUL, and a last NUL."""
        self._starts: list[int] = []
        self._firsts: list[bytes] = []
        start = 0
        while 0 <= start < len(packed) - 1:
            self._starts.append(start)
            self._firsts.append(packed[start : packed.index(0, start + 1)])
            start = packed.find(0, start + _BLOCK)

    @classmethod
    def of(cls, entries: Iterable[str]) -> "Exports":
        return cls(b"\0".join([b"", *sorted({entry.encode() for entry in entries}), b""]))

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        key = b"\0" + name.encode(errors="backslashreplace")
        return self._has(key + b"@") or self._has(key + b"\0")

    def __iter__(self) -> Iterator[str]:
        entries = self.packed.decode().split("\0")[1:-1]
        plain = (entry.rpartition("@")[0] for entry in entries if "@" in entry)
        return iter(dict.fromkeys([*entries, *plain]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self._starts)

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __repr__(self) -> str:
        return f"Exports({sorted(self)})"

    @classmethod
    def _from_iterable(cls, names: Iterable[str]) -> frozenset[str]:  # type: ignore[override]
        return frozenset(names)

    def _has(self, prefix: bytes) -> bool:
        """A match lies in the block into which `prefix` sorts, or opens the next one."""
        index, starts = bisect_right(self._firsts, prefix), self._starts
        end = starts[index] + len(prefix) if index < len(starts) else len(self.packed)
        return self.packed.find(prefix, starts[index - 1] if index else 0, end) >= 0
