"""Run the readers of facts on the files of a tree."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from pinguard.elf.source import Bytes
from pinguard.facts.table import Fact
from pinguard.model.elf import Unread, UnreadableFileError
from pinguard.targets.tree.base import TreeFile, unreadable

T = TypeVar("T")


@dataclass(frozen=True)
class InstalledFiles:
    names: tuple[str, ...]
    find: Callable[[str], TreeFile | None]

    def read(self, path: str) -> bytes:
        content = self._file(path).content
        if isinstance(content, Unread):
            raise UnreadableFileError(content.reason)
        return content

    def parse(self, path: str, parser: Callable[[Bytes], T]) -> T:
        try:
            return parser(self._file(path).open())
        except OSError as error:
            raise UnreadableFileError(unreadable(error).reason) from error

    def _file(self, path: str) -> TreeFile:
        if file := self.find(path):
            return file
        raise UnreadableFileError("it is gone, or not in the snapshot")


class ByteFile(TreeFile):
    """A file whose bytes can be read. Each fact is read when it is first asked for."""

    def __init__(self, name: str, source: Callable[[], Bytes]) -> None:
        self._name = name
        self._source = source
        self._known: dict[Fact[Any], Any] = {}

    def open(self) -> Bytes:
        return self._source()

    def fact(self, fact: Fact[T]) -> T | Unread:
        if fact not in self._known:
            files = InstalledFiles((self._name,), {self._name: self}.get)
            self._known[fact] = fact.read(files, self._name)
        value: T | Unread = self._known[fact]
        return value
