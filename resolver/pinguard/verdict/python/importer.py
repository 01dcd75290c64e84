"""Go through each module's actions as Python would, and note the needs that are not met."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from pinguard.data import table
from pinguard.model.module import (
    Action,
    AttributeUse,
    FunctionCall,
    ImportStatement,
    TryBlock,
    with_parents,
)
from pinguard.verdict.environment import Environment
from pinguard.verdict.python.absence import Absence
from pinguard.verdict.python.result import (
    CodePlace,
    ImportWalk,
    ReachedCall,
    ReachedModule,
    UnmetNeed,
    UnreadCode,
    is_caught,
)
from pinguard.verdict.python.sources import ModuleSource, Sources

MAX_DEPTH = 100
MAX_UNMET = 50
"""For one module and all that it imports."""


class _Event(NamedTuple):
    """A module imports another, or makes a call."""

    line: int
    what: ModuleSource | FunctionCall
    catches: tuple[str, ...]


class Importer:
    def __init__(self, environment: Environment, sources: Sources, *, is_complete: bool) -> None:
        self._is_complete = is_complete
        self._sources = sources
        self._absence = Absence(environment, sources)
        self._bit = 1 << environment.target.python.version.minor
        self._unmet: dict[str, list[UnmetNeed]] = {}
        self._events: dict[str, list[_Event]] = {}
        self._depth = 0
        self._unread: dict[str, UnreadCode] = {}

    def run(self, roots: list[ModuleSource]) -> ImportWalk:
        unmet = _distinct(need for root in roots for need in self.load(root))
        modules: dict[str, ReachedModule] = {}
        calls: dict[object, ReachedCall] = {}
        pending = [("", _Event(0, root, ())) for root in reversed(roots)]
        while pending:
            importer, (line, what, catches) = pending.pop()
            if isinstance(what, FunctionCall):
                after = calls.get((importer, what), (len(modules),))[-1]
                call = ReachedCall(what.name, what.arguments, importer, line, catches, after)
                calls[importer, what] = call
            # A module that failed inside a `try` runs again for the next import of it.
            elif what.name not in modules or set(catches) < set(modules[what.name].catches):
                owner, path, _ = what.file
                module = ReachedModule(what.name, owner.name, path, importer or None, line, catches)
                modules[what.name] = module
                for event in reversed(self._events.get(what.name, ())):
                    both = tuple(sorted({*catches, *event.catches})) if catches else event.catches
                    pending.append((what.name, _Event(event.line, event.what, both)))
        unread = (
            each
            for name, each in self._unread.items()
            if name in modules and not is_caught("ImportError", modules[name].catches)
        )
        return ImportWalk(modules, tuple(calls.values()), tuple(unmet), tuple(unread))

    def load(self, source: ModuleSource) -> list[UnmetNeed]:
        name = source.name
        if name not in self._unmet:
            self._unmet[name], self._events[name] = [], []
            too_deep = f"it lies past the limit of {MAX_DEPTH} nested imports"
            if reason := source.unread or (self._depth >= MAX_DEPTH and too_deep):
                self._unread[name] = UnreadCode(source.file.distribution.name, name, reason)
            elif source.code:
                self._depth += 1
                self._unmet[name] = _distinct(self._block(source, source.code.actions, ()))
                self._depth -= 1
        return self._unmet[name]

    def _block(
        self, source: ModuleSource, actions: Iterable[Action], catches: tuple[str, ...]
    ) -> list[UnmetNeed]:
        unmet: list[UnmetNeed] = []
        for action in actions:
            if not action.minors & self._bit:
                continue
            if isinstance(action, ImportStatement):
                unmet += self._import(source, action, catches)
            elif isinstance(action, AttributeUse):
                unmet += self._attribute(source, action)
            elif isinstance(action, TryBlock):
                unmet += self._try(source, action, catches)
            elif self._is_foreign(source, action.name):
                self._events[source.name].append(_Event(action.line, action, catches))
        return unmet

    def _is_foreign(self, source: ModuleSource, function: str) -> bool:
        names = with_parents(function)
        if names[0] in self._sources.finder.standard:
            return names[0] == "ctypes"
        files = filter(None, map(self._sources.finder.find, reversed(names)))
        return next(files, source.file).distribution != source.file.distribution

    def _import(
        self, source: ModuleSource, statement: ImportStatement, catches: tuple[str, ...]
    ) -> list[UnmetNeed]:
        module, line = source.absolute(statement.module), statement.line
        names, owner = with_parents(module), source.file.distribution
        if names[0] in self._sources.finder.opaque:
            gone = (n for n in statement.names if self._absence.of_standard_name(module, n, owner))
            return [_need(source, line, f"{module}.{name}", "ImportError") for name in gone]
        unmet: list[UnmetNeed] = []
        parent = None
        for name in names:
            found = self._sources.get(name)
            if found is None:
                if name and self._absence.of_module(name, owner):
                    unmet.append(_need(source, line, name, "ModuleNotFoundError", parent))
                return unmet
            unmet += self._enter(source, line, found, catches)
            parent = found
        assert parent
        for name in statement.names:
            dotted = f"{module}.{name}"
            if name == "*" or parent.binds(name):
                continue
            if found := self._sources.get(dotted):
                # A package that may bind the name in another way need not import the submodule.
                if not self._absence.may_bind(parent, name):
                    unmet += self._enter(source, line, found, catches)
            elif self._absence.of_name(parent, name, owner):
                unmet.append(_need(source, line, dotted, "ImportError", parent))
        return unmet

    def _enter(
        self, source: ModuleSource, line: int, module: ModuleSource, catches: tuple[str, ...]
    ) -> list[UnmetNeed]:
        if module.name not in self._sources.reached:
            self._sources.reach([module.name])
        # A module's own packages have begun to load before it.
        if f"{source.name}.".startswith(f"{module.name}."):
            return []
        self._events[source.name].append(_Event(line, module, catches))
        if not (unmet := self.load(module)):
            return []
        place = CodePlace(source.name, source.file.path, line)
        return [need._replace(chain=(place, *need.chain)) for need in unmet]

    def _attribute(self, source: ModuleSource, use: AttributeUse) -> Iterator[UnmetNeed]:
        first, *parts = source.absolute(use.name).split(".")
        owner = source.file.distribution
        if first in self._sources.finder.standard:
            if parts and self._absence.of_standard_name(first, parts[0], owner):
                yield _need(source, use.line, f"{first}.{parts[0]}", "AttributeError")
            return
        module = self._sources.reached.get(first)
        for part in parts:
            if module is None or module.code is None:
                return
            dotted, origin = f"{module.name}.{part}", module.code.names.get(part)
            if origin is not None:
                dotted = module.absolute(origin)
            elif not self._sources.finder.find(dotted):
                if self._absence.of_name(module, part, owner):
                    yield _need(source, use.line, dotted, "AttributeError", module)
                return
            module = self._sources.reached.get(dotted)
            # `from .name import name` puts a function or a class in its module's place.
            if module and module.code and dotted.rpartition(".")[2] in module.code.names:
                return

    def _try(
        self, source: ModuleSource, block: TryBlock, catches: tuple[str, ...]
    ) -> list[UnmetNeed]:
        swallowed = {name for h in block.handlers if not h.raises for name in h.catches}
        inside = tuple(sorted({*catches, *swallowed}))
        unmet: list[UnmetNeed] = []
        for index, action in enumerate(block.body):
            for need in self._block(source, [action], inside):
                handler = next(
                    (h for h in block.handlers if is_caught(need.error, h.catches)), None
                )
                if handler is None:
                    # An earlier import may have left the block, for a cause that cannot be read.
                    if index == 0 or not is_caught("ModuleNotFoundError", tuple(swallowed)):
                        unmet.append(need)
                elif handler.raises:
                    unmet.append(need if handler.raises == "same" else need._replace(error=""))
                elif unmet or not need.error:
                    return unmet
                elif need.provider or self._is_complete:
                    return _instead(need, self._block(source, handler.body, catches))
                else:
                    break  # What was not read may meet the need.
        return unmet


def _instead(caught: UnmetNeed, unmet: list[UnmetNeed]) -> list[UnmetNeed]:
    """Where both sides of a `try` lack a module, the first is the one that was meant.

    The other counts if a package is known to bring it back.
    """
    if not (unmet and caught.is_module and unmet[0].is_module and len(unmet[0].chain) == 1):
        return unmet
    known = table("modules")["providers"]
    if unmet[0].name in known and caught.name not in known:
        return unmet
    return [caught._replace(error=unmet[0].error, fallback=caught.fallback or unmet[0].name)]


def _need(
    source: ModuleSource, line: int, name: str, error: str, parent: ModuleSource | None = None
) -> UnmetNeed:
    owner, path, _ = source.file
    provider = parent.file.distribution.name if parent and parent.file.path else None
    place = CodePlace(source.name, path, line)
    return UnmetNeed(name, error, error == "ModuleNotFoundError", owner.name, provider, (place,))


def _distinct(needs: Iterable[UnmetNeed]) -> list[UnmetNeed]:
    first: dict[object, UnmetNeed] = {}
    for need in needs:
        first.setdefault((need.name, need.package), need)
    return list(first.values())[:MAX_UNMET]
