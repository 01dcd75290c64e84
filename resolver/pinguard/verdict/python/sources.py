"""The code of the modules that the walk asks for, fetched a level of imports at a time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from pinguard.model.elf import Unread
from pinguard.model.module import (
    Action,
    ImportStatement,
    ModuleCode,
    SideEffect,
    TryBlock,
    with_parents,
)
from pinguard.verdict.python.finder import ModuleFile, ModuleFinder

MAX_MODULES = 20_000

_NAMESPACE = ModuleCode()


@dataclass(frozen=True, eq=False)
class ModuleSource:
    name: str
    file: ModuleFile
    code: ModuleCode | None
    """None for an extension, and for a file that was not read."""
    unread: str | None = None

    @property
    def effects(self) -> SideEffect:
        """A file that was not read may do anything."""
        return (
            self.code.effects if self.code else ~SideEffect.NONE if self.unread else SideEffect.NONE
        )

    @property
    def strings(self) -> frozenset[str]:
        return self.code.strings if self.code else frozenset()

    def binds(self, name: str) -> bool:
        """`from . import name` in a package only gives what is there without it."""
        origin = self.code.names.get(name) if self.code else None
        if not origin:
            return origin is not None
        return self.absolute(origin) != f"{self.name}.{name}"

    def absolute(self, name: str) -> str:
        if name[:1] != ".":
            return name
        rest = name.lstrip(".")
        parts = self.name.split(".")
        kept = len(parts) - (len(name) - len(rest)) + self.file.is_package
        return ".".join(filter(None, [*parts[:kept], rest])) if kept > 0 else ""


class Sources:
    def __init__(self, finder: ModuleFinder, minor: int) -> None:
        self.finder = finder
        self.reached: dict[str, ModuleSource] = {}
        self.is_repeatable = True
        """All that was read came from wheels, whose keys stand for their content."""
        self._bit = 1 << minor
        self._known: dict[str, ModuleSource | None] = {}

    def reach(self, names: Iterable[str]) -> None:
        """Read these modules and all that they import, in as few batches as their depth allows."""
        level = {parent for name in names for parent in with_parents(name)}
        while new := self.read(sorted(level - self.reached.keys())):
            self.reached |= {each.name: each for each in new}
            level = {name for each in new for name in self.imported_by(each)}

    def add(self, source: ModuleSource) -> None:
        """One that no distribution has."""
        self.reached[source.name] = self._known[source.name] = source

    def imported_by(self, source: ModuleSource) -> set[str]:
        found: set[str] = set()
        for statement in self._imports(source.code.actions if source.code else ()):
            module = source.absolute(statement.module)
            found.update(with_parents(module), (f"{module}.{name}" for name in statement.names))
        return found

    def _imports(self, actions: Iterable[Action]) -> Iterator[ImportStatement]:
        for action in actions:
            if isinstance(action, ImportStatement) and action.minors & self._bit:
                yield action
            elif isinstance(action, TryBlock):
                yield from self._imports(action.body)

    def get(self, name: str) -> ModuleSource | None:
        if name not in self._known:
            self.read([name])
        return self._known[name]

    def read(self, names: Sequence[str]) -> list[ModuleSource]:
        """Those of them that a distribution has."""
        wanted = {}
        for name in names:
            if name not in self._known:
                is_opaque = name.partition(".")[0] in self.finder.opaque
                file = None if is_opaque or not name else self.finder.find(name)
                if file and file.path.endswith(".py") and len(self.reached) < MAX_MODULES:
                    wanted[name] = file
                self._known[name] = file and _without_code(name, file)
        self._known |= self._read(wanted)
        return [source for name in names if (source := self._known[name])]

    def stub(self, name: str) -> ModuleSource | None:
        file = self.finder.stub(name)
        return self._read({name: file})[name] if file else None

    def _read(self, files: dict[str, ModuleFile]) -> dict[str, ModuleSource]:
        found = {}
        for (name, file), code in zip(files.items(), self.finder.read(files.values()), strict=True):
            if isinstance(code, Unread):
                found[name] = ModuleSource(name, file, None, code.reason)
            else:
                found[name] = ModuleSource(
                    name, file, None if code.unparsed else code, code.unparsed
                )
            self.is_repeatable &= bool(file.distribution.artifact) and not isinstance(code, Unread)
        return found


def _without_code(name: str, file: ModuleFile) -> ModuleSource:
    if file.path.endswith(".py"):
        return ModuleSource(name, file, None, f"it is past the limit of {MAX_MODULES:,} modules")
    if file.path.endswith(".pyc"):
        return ModuleSource(name, file, None, "it is byte code")
    return ModuleSource(name, file, None if file.path else _NAMESPACE)
