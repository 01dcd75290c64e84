"""What a snapshot stores of a file in place of its bytes, and how that is written as JSON."""

import base64
import posixpath
import zlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar, cast

from pinguard.elf.source import Bytes, MemoryBytes
from pinguard.facts.interface import JsonEncoding, PackedEncoding
from pinguard.facts.table import ELF, FACTS, NOT_STORED, Fact
from pinguard.model.codec import from_data, to_data
from pinguard.model.elf import NOT_ELF, Unread, UnreadableFileError
from pinguard.targets.snapshot.texts import condense, is_wanted_text
from pinguard.targets.tree.base import MAX_SMALL_FILE, Directory, SymbolicLink, TreeFile
from pinguard.targets.tree.memory import Change, HardLink, Whiteout

T = TypeVar("T")

CONTENT = "text"
"""The key of a small file's compressed bytes."""

_DAMAGED = Unread("the snapshot is damaged there")
_BASE64: JsonEncoding[Any] = JsonEncoding(
    lambda packed: base64.b64encode(packed).decode(), partial(base64.b64decode, validate=True)
)


@dataclass(frozen=True, slots=True)
class StoredFile(TreeFile):
    values: Mapping[str, Any]
    """By `key_of` their fact. Packed values stay bytes until they are asked for."""

    def open(self) -> Bytes:
        packed = self.values.get(CONTENT, NOT_STORED)
        if isinstance(packed, Unread):
            raise UnreadableFileError(packed.reason)
        inflater = zlib.decompressobj()
        with suppress(zlib.error):
            content = inflater.decompress(packed, MAX_SMALL_FILE + 1)
            if inflater.eof:
                return MemoryBytes(content)
        raise UnreadableFileError(_DAMAGED.reason)

    def fact(self, fact: Fact[T]) -> T | Unread:
        value: Any = self.values.get(key_of(fact), fact.omitted)
        if isinstance(value, bytes) and isinstance(fact.encoding, PackedEncoding):
            try:
                return fact.encoding.from_bytes(value)
            except ValueError:
                return _DAMAGED
        return cast("T | Unread", value)


NAME_ONLY = StoredFile({})
"""A file of which it is only known that it exists."""


def key_of(fact: Fact[T]) -> str:
    name = fact.snapshot_name or fact.name
    return name if fact.version == 1 else f"{name}@{fact.version}"


def stored_facts() -> dict[str, Fact[Any]]:
    """By key. Of two facts with one key, the first is read."""
    facts: dict[str, Fact[Any]] = {}
    for fact in FACTS.values():
        if fact.kept_for:
            facts.setdefault(key_of(fact), fact)
    return facts


def has_stored_facts(path: str) -> bool:
    """For a file that is not ELF."""
    return any(fact.kept_for and fact.kept_for(path, NOT_ELF) for fact in FACTS.values())


def store(path: str, file: TreeFile) -> StoredFile:
    elf, values = file.fact(ELF), dict[str, Any]()
    for key, fact in stored_facts().items():
        if fact.kept_for and fact.kept_for(path, elf):
            value = elf if isinstance(elf, Unread) else file.fact(fact)
            if isinstance(fact.encoding, PackedEncoding) and not isinstance(value, Unread):
                values[key] = fact.encoding.to_bytes(value)
            elif value != fact.omitted:
                values[key] = value
    if isinstance(elf, Unread):
        values[CONTENT] = elf
    elif elf == NOT_ELF and is_wanted_text(path):
        content = file.content
        if isinstance(content, bytes):
            content = zlib.compress(condense(posixpath.basename(path), content))
        values[CONTENT] = content
    return StoredFile(values) if values else NAME_ONLY


def change_to_data(change: Change) -> Any:
    """A link is a string, a folder is an empty list, and a file is an object."""
    match change:
        case SymbolicLink(target):
            return target
        case HardLink(path):
            return {"same": path}
        case Whiteout(inside):
            return {"removed": "inside" if inside else "itself"}
        case StoredFile(values):
            encodings = _encodings() if values else {}
            return {key: to_data(value, encodings[key].to_data) for key, value in values.items()}
    return []


def change_from_data(data: Any) -> Change:
    """Raises `ValueError` for what `change_to_data` did not write."""
    match data:
        case str(target):
            return SymbolicLink(target)
        case []:
            return Directory()
        case {"same": str(path)}:
            return HardLink(path)
        case {"removed": what}:
            return Whiteout(inside=what == "inside")
        case dict():
            return _file_from_data(data) if data else NAME_ONLY
    raise ValueError("not a file, a folder or a link")


def _file_from_data(data: dict[str, Any]) -> StoredFile:
    values = {}
    names = {key.partition("@")[0] for key in data}
    for key, encoding in _encodings().items():
        if key in data:
            try:
                values[key] = from_data(data[key], encoding.from_data)
            except (TypeError, LookupError) as error:
                raise ValueError(f"not a value of {key}") from error
        elif key.partition("@")[0] in names:
            values[key] = NOT_STORED  # It has another version, so it is not the omitted value.
    return StoredFile(values)


def _encodings() -> dict[str, JsonEncoding[Any]]:
    return {CONTENT: _BASE64} | {
        key: fact.encoding if isinstance(fact.encoding, JsonEncoding) else _BASE64
        for key, fact in stored_facts().items()
    }
