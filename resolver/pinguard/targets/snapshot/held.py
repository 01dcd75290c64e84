"""What is kept of a file whose bytes are gone, and how it is written down."""

import base64
import posixpath
import re
import zlib
from dataclasses import dataclass
from typing import Any

from pinguard.model.codec import (
    facts_from_data,
    facts_to_data,
    symbols_from_bytes,
    symbols_to_bytes,
)
from pinguard.model.elf import Elf, ElfKind, Symbols, Unread
from pinguard.model.gpu import GpuCode
from pinguard.targets.snapshot.texts import condense, is_wanted_text
from pinguard.targets.tree.base import File, Folder, Link
from pinguard.targets.tree.byte_file import MAX_SMALL_FILE
from pinguard.targets.tree.memory import Change, HardLink, Removal

NOT_ELF = Elf("none", ElfKind.OTHER)

_NO_GPU_CODE = GpuCode(complete=True)
_NOT_HELD = Unread("a snapshot does not hold it")
_DAMAGED = Unread("the snapshot is damaged there")


@dataclass(frozen=True, slots=True)
class HeldFile:
    elf: Elf | Unread = NOT_ELF
    packed_content: bytes | Unread = _NOT_HELD
    packed_symbols: bytes | Unread = _NOT_HELD
    gpu_code: GpuCode | Unread = _NO_GPU_CODE
    release: str | None = None

    @property
    def content(self) -> bytes | Unread:
        if isinstance(self.packed_content, Unread):
            return self.packed_content
        inflater = zlib.decompressobj()
        try:
            content = inflater.decompress(self.packed_content, MAX_SMALL_FILE + 1)
        except zlib.error:
            return _DAMAGED
        return content if inflater.eof else _DAMAGED

    @property
    def symbols(self) -> Symbols | Unread:
        if isinstance(self.packed_symbols, Unread):
            return self.packed_symbols
        try:
            return symbols_from_bytes(self.packed_symbols)
        except ValueError:
            return _DAMAGED


OPAQUE = HeldFile()
"""Any file of which only its being there is known."""


def hold(path: str, file: File) -> HeldFile:
    name = posixpath.basename(path)
    if file.elf == NOT_ELF and is_wanted_text(path):
        content = file.content
        packed = content if isinstance(content, Unread) else zlib.compress(condense(name, content))
        return HeldFile(packed_content=packed)
    facts = file.elf
    if isinstance(facts, Unread):
        return HeldFile(facts, facts, facts, facts)
    if facts.kind is ElfKind.OTHER:
        return OPAQUE if facts == NOT_ELF else HeldFile(facts)
    # Of all programs, only an interpreter lends its symbols to a wheel.
    if facts.kind is ElfKind.EXECUTABLE and "python" not in name:
        return HeldFile(facts, release=file.release)
    symbols = file.symbols
    packed = symbols if isinstance(symbols, Unread) else symbols_to_bytes(symbols, level=6)
    return HeldFile(facts, _NOT_HELD, packed, file.gpu_code, file.release)


def change_to_data(change: Change) -> Any:
    """A link is a string, a folder is an empty list, and a file is an object."""
    if isinstance(change, Link):
        return change.target
    if isinstance(change, Folder):
        return []
    if isinstance(change, HardLink):
        return {"same": change.path}
    if isinstance(change, Removal):
        return {"removed": "inside" if change.inside else "itself"}
    assert isinstance(change, HeldFile)
    data: dict[str, Any] = {}
    if change.elf != NOT_ELF:
        data["elf"] = facts_to_data(change.elf)
    if change.release:
        data["release"] = change.release
    if change.gpu_code != _NO_GPU_CODE:
        code = change.gpu_code
        data["gpu"] = facts_to_data(code) if isinstance(code, Unread) else code.to_data()
    for key, packed in (("text", change.packed_content), ("symbols", change.packed_symbols)):
        if isinstance(packed, bytes):
            data[key] = base64.b64encode(packed).decode()
        elif packed != _NOT_HELD:
            data[key] = facts_to_data(packed)
    return data


def change_from_data(data: Any) -> Change:
    """Raises `ValueError` for what `change_to_data` did not write."""
    match data:
        case str(target):
            return Link(target)
        case []:
            return Folder()
        case {"same": str(path)}:
            return HardLink(path)
        case {"removed": what}:
            return Removal(inside=what == "inside")
        case dict():
            return _file_from_data(data) if data else OPAQUE
    raise ValueError("not a file, a folder or a link")


def _file_from_data(data: dict[str, Any]) -> HeldFile:
    release = data.get("release")
    if release is not None and not re.fullmatch(r"[0-9]+(\.[0-9]+)+((a|b|rc)[0-9])?", str(release)):
        raise ValueError("not a release")
    return HeldFile(
        facts_from_data(data["elf"]) if "elf" in data else NOT_ELF,
        _packed_from_data(data.get("text")),
        _packed_from_data(data.get("symbols")),
        _gpu_code_from_data(data.get("gpu")),
        release and str(release),
    )


def _packed_from_data(data: Any) -> bytes | Unread:
    match data:
        case None:
            return _NOT_HELD
        case str():
            return base64.b64decode(data, validate=True)
        case {"unread": str(reason)}:
            return Unread(reason)
    raise ValueError("not packed data")


def _gpu_code_from_data(data: Any) -> GpuCode | Unread:
    match data:
        case None:
            return _NO_GPU_CODE
        case {"unread": str(reason)}:
            return Unread(reason)
    try:
        return GpuCode.from_data(data)
    except (TypeError, KeyError) as error:
        raise ValueError("not GPU code") from error
