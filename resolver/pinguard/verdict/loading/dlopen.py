"""What `dlopen` would map for one file, and what it would not find."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pinguard.model.sonames import is_driver
from pinguard.verdict.loading.layout import InstallLayout, Library
from pinguard.verdict.loading.search import Hit, Route, Search, SearchPaths

_MUSL_ITSELF = re.compile(r"lib(c|pthread|rt|m|dl|util|xnet)\.|ld-musl-")

Preload = Callable[[str, Library], Library | None]
"""For a name and the object that needs it: the library that Python code loaded beforehand."""


@dataclass(eq=False)
class Mapped:
    library: Library
    scope: SearchPaths
    route: Route
    parent: "Mapped | None" = None
    links: dict[str, "Mapped | None"] = field(default_factory=dict)
    """Its NEEDED names, None where not found. Those that are always there are left out."""

    def ancestry(self) -> Iterator["Mapped"]:
        link: Mapped | None = self
        while link:
            yield link
            link = link.parent


@dataclass
class Closure:
    objects: list[Mapped] = field(default_factory=list)
    """In load order, the opened file first. What the interpreter had loaded is not here."""
    names: dict[str, Mapped] = field(default_factory=dict)
    files: dict[Library, Mapped] = field(default_factory=dict)


class Loader:
    def __init__(self, layout: InstallLayout) -> None:
        self.search = Search(layout)
        self.interpreter = Closure()
        self.scope = SearchPaths()
        """That of the interpreter, which makes every `dlopen` call."""
        target = layout.target
        program = layout.file(target.python.executable) if target.python.executable else None
        if program:
            self._add(self.interpreter, Hit(program, program.path, Route.PATH), None)
            self.scope = self.interpreter.objects[0].scope
        for name in target.env.get("LD_PRELOAD", "").replace(":", " ").split():
            if hit := self.search.find(name, self.scope):
                self.interpreter.names[name] = self._add(self.interpreter, hit, None)
        self._complete(self.interpreter, None, None)

    def open(
        self, library: Library, *, before: Preload | None = None, after: Preload | None = None
    ) -> Closure:
        """`before` is asked ahead of the search, and `after` where the search finds nothing."""
        closure = Closure(names=dict(self.interpreter.names), files=dict(self.interpreter.files))
        closure.files.pop(library, None)
        self._add(closure, Hit(library, library.path, Route.PATH), None)
        self._complete(closure, before, after)
        return closure

    def _complete(self, closure: Closure, before: Preload | None, after: Preload | None) -> None:
        # Breadth-first, as glibc: the list grows while it is walked.
        for mapped in closure.objects:
            elf = mapped.library.elf
            for name in elf.needed if elf else ():
                if name in closure.names:
                    mapped.links[name] = closure.names[name]
                elif not self._always_there(name):
                    mapped.links[name] = self._link(closure, mapped, name, before, after)

    def _always_there(self, name: str) -> bool:
        return is_driver(name) or (self.search.musl and bool(_MUSL_ITSELF.match(name)))

    def _link(
        self,
        closure: Closure,
        mapped: Mapped,
        name: str,
        before: Preload | None,
        after: Preload | None,
    ) -> Mapped | None:
        hit = (
            _preloaded(before, name, mapped)
            or self.search.find(name, mapped.scope)
            or _preloaded(after, name, mapped)
        )
        if hit is None:
            return None
        found = closure.files.get(hit.library) or self._add(closure, hit, mapped)
        if "$" not in name:
            closure.names[name] = found
        return found

    def _add(self, closure: Closure, hit: Hit, parent: Mapped | None) -> Mapped:
        above = parent.scope if parent and hit.route is not Route.PRELOAD else self.scope
        mapped = Mapped(hit.library, self.search.scope(hit, above), hit.route, parent)
        closure.objects.append(mapped)
        closure.files[hit.library] = mapped
        elf = hit.library.elf
        if elf and elf.soname and not self.search.musl:
            closure.names.setdefault(elf.soname, mapped)
        return mapped


def _preloaded(preload: Preload | None, name: str, mapped: Mapped) -> Hit | None:
    library = preload(name, mapped.library) if preload else None
    return Hit(library, library.path, Route.PRELOAD) if library else None
