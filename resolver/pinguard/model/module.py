"""What a Python file imports and uses when it is imported, and the names that it binds."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntFlag
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

MINORS = range(6, 30)
"""The minor versions of Python 3 for which a file's conditions are evaluated."""
EVERY_MINOR = sum(1 << minor for minor in MINORS)
MAX_CODE_BYTES = 64 << 20

Argument = str | int | None
"""A literal number or name of a library. None for any other argument."""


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
    """None if it swallows the error, `same` for a bare `raise`, and `other` for a new error."""
    body: tuple["Action", ...]


class TryBlock(NamedTuple):
    line: int
    minors: int
    body: tuple["Action", ...]
    handlers: tuple[ExceptClause, ...]


Action = ImportStatement | AttributeUse | FunctionCall | TryBlock
_ACTIONS = (ImportStatement, AttributeUse, FunctionCall, TryBlock)


class SideEffect(IntFlag):
    """What a file may change at run time, in ways that static reading cannot follow."""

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
    star_imports: tuple[str, ...] = ()
    """The modules of `from module import *`."""
    conditional: tuple[str, ...] = ()
    """The modules that it imports under a condition which cannot be evaluated."""
    assigns: frozenset[str] = frozenset()
    """Attributes that it sets on other objects. `a.b.*` stands for any name of that module."""
    effects: SideEffect = SideEffect.NONE
    is_lazy: bool = False
    """It loads names on demand from a table of strings, as a module's `__getattr__` can."""
    deleted: frozenset[str] = frozenset()
    """The names that it binds and then deletes. A circular import may still see them."""
    unparsed: str | None = None
    """Why it could not be parsed. The other fields are then empty."""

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
            self.star_imports,
            self.conditional,
            sorted(self.assigns),
            self.effects,
            self.is_lazy,
            self.unparsed,
            sorted(self.deleted),
        )
        return json.dumps(data, separators=(",", ":"), check_circular=False).encode()

    @classmethod
    def from_json(cls, text: bytes) -> "ModuleCode":
        try:
            data = json.loads(text)
            (
                actions,
                names,
                strings,
                stars,
                conditional,
                assigns,
                effects,
                is_lazy,
                unparsed,
                deleted,
            ) = data
            return cls(
                _actions(actions),
                dict(names),
                frozenset(strings),
                tuple(stars),
                tuple(conditional),
                frozenset(assigns),
                SideEffect(effects),
                is_lazy,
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


@lru_cache(maxsize=20_000)
def with_parents(name: str) -> tuple[str, ...]:
    """`a`, `a.b` and `a.b.c`: the modules that `import a.b.c` runs."""
    return tuple(accumulate(name.split("."), "{}.{}".format))
