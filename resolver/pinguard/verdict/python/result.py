"""What the walk over the Python files found."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from packaging.utils import NormalizedName

from pinguard.model.module import Argument

_BASES = {"ModuleNotFoundError": "ImportError", "FileNotFoundError": "OSError"}


def is_caught(error: str, catches: tuple[str, ...]) -> bool:
    """An empty `error` stands for one of any class."""
    if not error:
        return bool(catches)
    return not {error, _BASES.get(error), "Exception", "BaseException"}.isdisjoint(catches)


class CodePlace(NamedTuple):
    module: str
    path: str
    line: int


class ReachedModule(NamedTuple):
    name: str
    distribution: NormalizedName
    """Of two that write the path, the later."""
    path: str
    """As in the wheel or in RECORD, so an extension's is its key in `Distribution.libraries`."""
    importer: str | None
    """None where the walk starts."""
    line: int
    """In the importer."""
    catches: tuple[str, ...]
    """The exceptions that a `try` on the way swallows. With none, any error ends the import."""

    @property
    def is_extension(self) -> bool:
        return self.path.endswith(".so")


class ReachedCall(NamedTuple):
    """A call of `ctypes`, or of another distribution's function."""

    name: str
    """With aliases resolved: `ctypes.CDLL`, `google.protobuf.descriptor.FieldDescriptor`."""
    arguments: tuple[Argument, ...]
    module: str
    line: int
    catches: tuple[str, ...]
    after: int
    """How many of `ImportWalk.modules` had begun to load before it."""


class UnmetNeed(NamedTuple):
    name: str
    """Dotted."""
    error: str
    """The exception's class, or '' once a handler has raised another."""
    is_module: bool
    package: NormalizedName
    """Its file has the need."""
    provider: NormalizedName | None
    """It has the module in which the name or the submodule is missing."""
    chain: tuple[CodePlace, ...]
    """From where the walk starts to the need."""
    fallback: str | None = None
    """What an `except` tries in its place, which is missing too."""


class UnreadCode(NamedTuple):
    package: NormalizedName
    module: str
    """Empty where even the list of its files was not read."""
    reason: str


@dataclass(frozen=True)
class ImportWalk:
    modules: Mapping[str, ReachedModule]
    """In the order in which they begin to load. The standard library is left out."""
    calls: tuple[ReachedCall, ...]
    unmet: tuple[UnmetNeed, ...]
    unread: tuple[UnreadCode, ...]

    def chain(self, name: str) -> list[CodePlace]:
        """The import statements that lead to a module, from where the walk starts."""
        return list(self._importers(self.modules[name]))[::-1]

    def _importers(self, module: ReachedModule) -> Iterator[CodePlace]:
        while module.importer:
            line, module = module.line, self.modules[module.importer]
            yield CodePlace(module.name, module.path, line)

    def to_bytes(self) -> bytes:
        data = (list(self.modules.values()), self.calls, self.unmet, self.unread)
        return json.dumps(data, separators=(",", ":")).encode()

    @classmethod
    def from_bytes(cls, packed: bytes) -> "ImportWalk":
        modules, calls, unmet, unread = json.loads(packed)
        return cls(
            {row[0]: ReachedModule._make((*row[:5], tuple(row[5]))) for row in modules},
            tuple(ReachedCall(n, tuple(a), m, i, tuple(c), k) for n, a, m, i, c, k in calls),
            tuple(
                UnmetNeed._make((*row[:5], tuple(map(CodePlace._make, row[5])), row[6]))
                for row in unmet
            ),
            tuple(map(UnreadCode._make, unread)),
        )


def describe_chain(chain: Sequence[CodePlace]) -> str:
    places = " -> ".join(f"{each.path}:{each.line}" for each in chain)
    is_own = chain[0].module.startswith("<")
    return f"through {places}" if is_own else f"import {chain[0].module} runs {places}"
