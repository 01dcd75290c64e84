"""Facts as plain data, for the cache and for snapshots. Equal facts give equal data.

Data that was not written here raises `ValueError`.
"""

import json
import zlib
from collections.abc import Callable
from dataclasses import fields
from functools import lru_cache
from itertools import starmap
from typing import Any, TypeVar

from pinguard.model.elf import Elf, ElfKind, Import, Symbols, Unread, VersionNeed
from pinguard.model.exports import Exports

T = TypeVar("T")

MAX_SYMBOLS_BYTES = 384 << 20

_DEFAULTS = {field.name: field.default for field in fields(Elf)}
_LISTS = ("needed", "rpath", "runpath", "version_defs", "modules")
_FLAGS = ("executable_stack", "no_default_folders", "inferred")


def to_data(value: T | Unread, encode: Callable[[T], Any]) -> Any:
    return {"unread": value.reason} if isinstance(value, Unread) else encode(value)


def from_data(data: Any, decode: Callable[[Any], T]) -> T | Unread:
    match data:
        case {"unread": str(reason)} if len(data) == 1:
            return Unread(reason)
    return decode(data)


def elf_to_data(elf: Elf) -> dict[str, Any]:
    """Fields that have their default are left out."""
    values = {name: getattr(elf, name) for name in _DEFAULTS}
    return {name: _plain(value) for name, value in values.items() if value != _DEFAULTS[name]}


def elf_from_data(data: Any) -> Elf:
    try:
        return Elf(**{name: _field(name, value) for name, value in data.items()})
    except (TypeError, AttributeError) as error:
        raise ValueError(f"not the facts of a library: {error}") from error


def symbols_to_bytes(symbols: Symbols) -> bytes:
    return zlib.compress(_imports_to_bytes(symbols) + _sorted_exports(symbols).packed)


def symbols_from_bytes(data: bytes) -> Symbols:
    try:
        inflater = zlib.decompressobj()
        text = inflater.decompress(data, MAX_SYMBOLS_BYTES)
        if not inflater.eof or not text.endswith(b"\0"):
            raise ValueError("a symbol table is cut short, or too large")
        cut = text.index(0)
        return Symbols(_imports_from_bytes(text[:cut]), Exports.unpack(text[cut:]))
    except (zlib.error, TypeError, RecursionError) as error:
        raise ValueError(f"not a symbol table: {error}") from error


def symbols_to_parts(symbols: Symbols) -> list[bytes]:
    """For a store that can read one part without the others."""
    exports = _sorted_exports(symbols)
    return [_imports_to_bytes(symbols), b"\0".join([*exports.firsts, b""]), *exports.parts]


def symbols_from_parts(part: Callable[[int], bytes]) -> Symbols:
    exports = Exports(part(1).split(b"\0")[:-1], lambda index: part(index + 2))
    return Symbols(_imports_from_bytes(part(0)), exports)


def _sorted_exports(symbols: Symbols) -> Exports:
    exports = symbols.exports
    if isinstance(exports, Exports):
        return exports
    return Exports.of(exports - {name.rpartition("@")[0] for name in exports})


def _imports_to_bytes(symbols: Symbols) -> bytes:
    return json.dumps(symbols.imports, separators=(",", ":")).encode()


def _imports_from_bytes(data: bytes) -> tuple[Import, ...]:
    return tuple(starmap(Import, json.loads(data)))


def _plain(value: object) -> object:
    if isinstance(value, ElfKind):
        return value.value
    if isinstance(value, VersionNeed):
        return list(value if value.weak else value[:2])
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def _field(name: str, value: Any) -> Any:
    if name in _LISTS:
        if not {str}.issuperset(map(type, _typed(value, list))):
            raise TypeError("expected a list of str")
        return tuple(value)
    if name == "version_needs":
        return tuple(_version_need(*_typed(row, list)) for row in value)
    if name == "gpu_bytes":
        return _typed(value, int)
    if name == "kind":
        return ElfKind(value)
    return _typed(value, bool if name in _FLAGS else str)


@lru_cache(maxsize=4096, typed=True)  # Most libraries ask for the same few.
def _version_need(library: object, name: object, weak: object = False) -> VersionNeed:
    return VersionNeed(_typed(library, str), _typed(name, str), _typed(weak, bool))


def _typed(value: object, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value
