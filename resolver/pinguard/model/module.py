"""What a Python file needs when it is imported, and what it offers afterwards."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntFlag
from typing import Any, NamedTuple

MINORS = range(6, 30)
"""The releases of Python 3 for which a file's conditions are decided."""
EVERY_MINOR = sum(1 << minor for minor in MINORS)
MAX_CODE_BYTES = 64 << 20

Argument = str | int | None
"""None for one that is not a number, or the literal name of a library."""


class ImportStatement(NamedTuple):
    line: int
    minors: int
    """Bit N is set if it certainly runs on Python 3.N."""
    module: str
    """A relative one starts with dots."""
    names: tuple[str, ...] = ()
    """Those of `from module import ...`."""


class AttributeUse(NamedTuple):
    line: int
    minors: int
    name: str
    """With the import's alias resolved: `numpy.float_`."""


class FunctionCall(NamedTuple):
    line: int
    minors: int
    name: str
    arguments: tuple[Argument, ...]
    """The positional ones."""


class ExceptClause(NamedTuple):
    catches: tuple[str, ...]
    raises: str | None
    """None if it goes on. Else `same` for a bare `raise`, or `other`."""
    body: tuple["Action", ...]


class TryBlock(NamedTuple):
    line: int
    minors: int
    body: tuple["Action", ...]
    handlers: tuple[ExceptClause, ...]


Action = ImportStatement | AttributeUse | FunctionCall | TryBlock
_ACTIONS = (ImportStatement, AttributeUse, FunctionCall, TryBlock)


class Edits(IntFlag):
    """What a file may change in ways that reading cannot follow."""

    NONE = 0
    OWN_NAMES = 1
    """Through `globals()`, `exec`, or a `__getattr__` that is not a table."""
    OTHER_NAMES = 2
    """It sets attributes of modules that it looks up at run time."""
    PACKAGE_PATH = 4
    SYS_PATH = 8
    MODULES = 16
    """Through `sys.modules` or an import hook."""


@dataclass(frozen=True)
class ModuleCode:
    actions: tuple[Action, ...] = ()
    """What certainly runs, in order."""
    names: Mapping[str, str] = field(default_factory=dict)
    """Each name that a statement could bind, with the dotted name of its only import, or ''."""
    strings: frozenset[str] = frozenset()
    """The names that it spells in strings, as `__all__` and lazy tables do, or as keywords."""
    stars: tuple[str, ...] = ()
    """The modules of `from module import *`."""
    maybe: tuple[str, ...] = ()
    """What it imports under conditions that are not decided."""
    sets: frozenset[str] = frozenset()
    """Attributes that it sets on other objects. `a.b.*` stands for any name of that module."""
    edits: Edits = Edits.NONE
    lazy: bool = False
    """It looks names up in a table of strings."""
    deleted: frozenset[str] = frozenset()
    """What it binds only for a while, which a circular import may see."""
    unparsed: str | None = None
    """Why nothing else is known of it."""

    def to_bytes(self) -> bytes:
        return zlib.compress(self.to_json())

    @classmethod
    def from_bytes(cls, packed: bytes) -> "ModuleCode":
        try:
            return cls.from_json(zlib.decompressobj().decompress(packed, MAX_CODE_BYTES))
        except zlib.error as error:
            raise ValueError(f"not the facts of a Python file: {error}") from error

    def to_json(self) -> bytes:
        data = (
            [_action_to_data(each) for each in self.actions],
            self.names,
            sorted(self.strings),
            self.stars,
            self.maybe,
            sorted(self.sets),
            self.edits,
            self.lazy,
            self.unparsed,
            sorted(self.deleted),
        )
        return json.dumps(data, separators=(",", ":"), check_circular=False).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "ModuleCode":
        try:
            data = json.loads(text)
            actions, names, strings, stars, maybe, sets, edits, lazy, unparsed, deleted = data
            return cls(
                _actions(actions),
                dict(names),
                frozenset(strings),
                tuple(stars),
                tuple(maybe),
                frozenset(sets),
                Edits(edits),
                lazy,
                frozenset(deleted),
                unparsed,
            )
        except (TypeError, LookupError, RecursionError) as error:
            raise ValueError(f"not the facts of a Python file: {error}") from error


def _action_to_data(action: Action) -> list[Any]:
    fields: Any = action
    if isinstance(action, TryBlock):
        handlers = [(*each[:2], list(map(_action_to_data, each.body))) for each in action.handlers]
        fields = (*action[:2], list(map(_action_to_data, action.body)), handlers)
    return [_ACTIONS.index(type(action)), *fields]


def _actions(rows: list[Any]) -> tuple[Action, ...]:
    return tuple(_action(*row) for row in rows)


def _action(index: int, line: int, minors: int, first: Any, *rest: Any) -> Action:
    kind: Any = _ACTIONS[index]
    if kind is TryBlock:
        handlers = (ExceptClause(tuple(c), raises, _actions(body)) for c, raises, body in rest[0])
        return TryBlock(line, minors, _actions(first), tuple(handlers))
    action: Action = kind(line, minors, first, *map(tuple, rest))
    return action
