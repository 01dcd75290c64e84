"""A library's exported symbols, sorted and cut into parts that are opened when they are searched.

torch alone exports 100,000, of which a run asks for a few thousand. Building a set of them all
would be most of a run that is answered from the cache.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence, Set

_PART = 32 << 10


class Exports(Set[str]):
    """Holds each `NAME@VERSION` or `NAME@`, and counts its plain `NAME` as a member too."""

    def __init__(self, firsts: Sequence[bytes], part: Callable[[int], bytes]) -> None:
        self.firsts = firsts
        """The first entry of each part."""
        self._part = part
        self._opened: dict[int, list[bytes]] = {}

    @classmethod
    def of(cls, entries: Iterable[str]) -> "Exports":
        return cls.unpack(b"\0".join([b"", *sorted({entry.encode() for entry in entries}), b""]))

    @classmethod
    def unpack(cls, packed: bytes) -> "Exports":
        parts = []
        start = 1
        while start < len(packed):
            end = packed.index(0, min(start + _PART, len(packed) - 1))
            parts.append(packed[start:end])
            start = end + 1
        return cls([part.partition(b"\0")[0] for part in parts], parts.__getitem__)

    @property
    def parts(self) -> Iterator[bytes]:
        """Each is a run of entries, with NULs between them."""
        return map(self._part, range(len(self.firsts)))

    @property
    def packed(self) -> bytes:
        """Every entry behind a NUL, and a last NUL."""
        return b"\0".join([b"", *self.parts, b""])

    def __contains__(self, name: object) -> bool:
        if not isinstance(name, str):
            return False
        key = name.encode(errors="backslashreplace")
        versioned = key + b"@"
        if b"@" in key and self._at_or_after(key) == key:
            return True
        return self._at_or_after(versioned).startswith(versioned)

    def __iter__(self) -> Iterator[str]:
        entries = self.packed.decode().split("\0")[1:-1]
        plain = (entry.rpartition("@")[0] for entry in entries if "@" in entry)
        return iter(dict.fromkeys([*entries, *plain]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return bool(self.firsts)

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __repr__(self) -> str:
        return f"Exports({sorted(self)})"

    @classmethod
    def _from_iterable(cls, names: Iterable[str]) -> frozenset[str]:  # type: ignore[override]
        return frozenset(names)

    def _at_or_after(self, key: bytes) -> bytes:
        """It lies in the part into which `key` sorts, or opens the next one. NUL if none does."""
        following = bisect_right(self.firsts, key)
        if following:
            if following not in self._opened:
                self._opened[following] = self._part(following - 1).split(b"\0")
            entries = self._opened[following]
            if (index := bisect_left(entries, key)) < len(entries):
                return entries[index]
        return self.firsts[following] if following < len(self.firsts) else b"\0"
