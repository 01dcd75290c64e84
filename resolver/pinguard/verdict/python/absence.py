"""Whether a module or a name is proved absent, given all the code that may have run."""

import re
from collections.abc import Iterator
from functools import cached_property, lru_cache
from types import ModuleType

from packaging.version import Version

from pinguard.data import table
from pinguard.model.distribution import Distribution
from pinguard.model.module import ImportStatement, ModuleCode, SideEffect, TryBlock, with_parents
from pinguard.verdict.environment import Environment
from pinguard.verdict.python.sources import ModuleSource, Sources

_OF_EVERY_MODULE = frozenset(dir(ModuleType("any"))) | {
    *("__file__", "__path__", "__cached__", "__builtins__", "__dict__", "__annotations__"),
    "__all__",  # A decorator can make it.
}
_OF_NAMES = SideEffect.OTHER_NAMES | SideEffect.MODULES | SideEffect.PACKAGE_PATH


class Absence:
    def __init__(self, environment: Environment, sources: Sources) -> None:
        self._environment = environment
        self._sources = sources
        self._finder = sources.finder
        self._effectful: dict[object, list[ModuleSource]] = {}

    def of_module(self, name: str, importer: Distribution) -> bool:
        """For one that no file provides. Its parent, if it has one, was found."""
        parent, _, last = name.rpartition(".")
        if self._finder.stub(name) or self._finder.has_variant(name):
            return False
        if not parent:
            return not self._may_be_added(name, importer)
        *_, owner = above = self._sources.read(with_parents(parent))
        if owner.code is None or any(each.code is None for each in above):
            return False  # An extension can make submodules.
        # A namespace package grows with `sys.path`.
        if not owner.file.path and self._may_be_added(name, importer):
            return False
        if last in owner.code.names or self._has_open_star(owner):
            return False
        if self._may_be_vendored(name, importer):
            return False
        if owner.code.effects & SideEffect.OWN_NAMES and not owner.file.is_package:
            return False
        if owner.file.distribution == importer and self._has_extensions(importer):
            return False
        involved = {owner.file.distribution, importer}
        for each in self._with_effects(involved, SideEffect.MODULES | SideEffect.PACKAGE_PATH):
            effects = each.effects
            if effects & SideEffect.MODULES and (each in above or last in each.strings):
                return False
            is_related = _top(each.name) == _top(name)
            if is_related and effects & (SideEffect.MODULES | SideEffect.PACKAGE_PATH):
                return False
        return True

    def _may_be_added(self, name: str, importer: Distribution) -> bool:
        if any(name in re.findall(r"\w+", line) for line in self._finder.pth_lines):
            return True
        editors = self._with_effects({importer}, SideEffect.MODULES | SideEffect.SYS_PATH)
        owners = {each.file.distribution for each in editors}
        # What left Python or setuptools lies in no folder that a package would add.
        if importer in owners and name not in table("modules")["providers"]:
            return True
        naming = (each for each in editors if name in each.strings)
        if any(
            each.file.distribution == importer or each.effects & SideEffect.MODULES
            for each in naming
        ):
            return True
        return any(self._finder.holds_deeper(owner, name) for owner in owners)

    def _may_be_vendored(self, name: str, importer: Distribution) -> bool:
        """The importer may put its own copy first on `sys.path`."""
        own = [e for e in self._sources.reached.values() if e.file.distribution == importer]
        if any(each.name.endswith(f".{_top(name)}") for each in own):
            return False  # That is a subpackage of the same name.
        edits_path = any(each.code and each.effects & SideEffect.SYS_PATH for each in own)
        return edits_path and self._finder.holds_deeper(importer, _top(name))

    def of_name(self, source: ModuleSource, name: str, importer: Distribution) -> bool:
        """For one that is no submodule."""
        if source.code is None or source.binds(name) or name in _OF_EVERY_MODULE:
            return False
        owner = source.file.distribution
        if name in _removed(source.name, owner.version):
            return not self._is_set(source.name, name, {importer})
        if self._may_offer(source, name, set()) or self._may_be_vendored(source.name, importer):
            return False
        if self._finder.has_variant(dotted := f"{source.name}.{name}") or self._finder.stub(dotted):
            return False
        stub = self._sources.stub(source.name)
        if stub and self._may_offer(stub, name, set()):
            return False
        # A package was tried with its own files, so there the smallest doubt is enough.
        if owner == importer and (
            name in source.code.deleted or self._has_extensions(owner) or self._calls_out(source)
        ):
            return False
        for each in self._with_effects({owner, importer}, _OF_NAMES):
            if each.file.distribution == owner:
                is_near = owner == importer or self._is_beside(each, source)
                # To put another object in the module's place, a file must know of that module.
                knows = (
                    owner == importer or each == source or _spells(each, name, _top(source.name))
                )
                replaces = SideEffect.MODULES if knows else SideEffect.NONE
                if is_near and each.effects & (SideEffect.OTHER_NAMES | replaces):
                    return False
                if each.effects & SideEffect.PACKAGE_PATH and each.name == source.name:
                    return False
        return not self._is_set(source.name, name, {owner, importer})

    def may_bind(self, package: ModuleSource, name: str) -> bool:
        """To something else than its submodule of that name."""
        stars = package.code.star_imports if package.code else ()
        found = (self._sources.reached.get(package.absolute(each)) for each in stars)
        return any(each and each.code and name in each.code.names for each in found)

    def of_standard_name(self, module: str, name: str, importer: Distribution) -> bool:
        removed = _removed(module, self._environment.target.python.version)
        return name in removed and not self._is_set(module, name, {importer})

    def _is_beside(self, other: ModuleSource, source: ModuleSource) -> bool:
        """The module imports it, or is one of the packages that hold it."""
        return (
            f"{other.name}.".startswith(f"{source.name}.")
            and (other.name.count(".") <= source.name.count(".") + 1)
        ) or other.name in self._sources.imported_by(source)

    def _may_offer(self, source: ModuleSource | None, name: str, seen: set[str]) -> bool:
        code = source.code if source else None
        if source is None or code is None or code.effects & SideEffect.OWN_NAMES:
            return True
        # A star import leaves private names out, unless `__all__` lists them.
        is_hidden = (
            bool(seen) and name[0] == "_" and "__all__" not in code.names and not code.is_lazy
        )
        if (source.binds(name) and not is_hidden) or name in code.strings:
            return True
        if self._finder.find(f"{source.name}.{name}"):
            return True
        stars = {source.absolute(each) for each in code.star_imports} - seen
        seen |= stars
        if code.is_lazy:  # They are for type checkers, so a misspelt one goes unnoticed.
            stars = {s for s in stars if _top(s) != _top(source.name) or self._finder.find(s)}
        return any(self._may_offer(self._sources.get(each), name, seen) for each in sorted(stars))

    def _calls_out(self, source: ModuleSource) -> bool:
        """It or a star import of it uses another package, which can bind names in its frame."""
        owner = source.file.distribution
        stars = map(source.absolute, source.code.star_imports if source.code else ())
        modules = [source, *filter(None, map(self._sources.get, stars))]
        names = (name for each in modules for name in self._sources.imported_by(each))
        files = (self._finder.find(name) for name in names)
        return any(file and file.distribution != owner for file in files)

    def _has_open_star(self, source: ModuleSource) -> bool:
        stars = source.code.star_imports if source.code else ()
        found = (self._sources.get(source.absolute(each)) for each in stars)
        return any(each and each.code is None for each in found)

    def _is_set(self, module: str, name: str, involved: set[Distribution]) -> bool:
        for each in self._with_effects(involved):
            assigns = (each.code or ModuleCode()).assigns
            patched = (each.absolute(target) for target in assigns if target.endswith("*"))
            if name in assigns or f"{module}.*" in patched:
                return True
        return False

    def _with_effects(
        self, involved: set[Distribution], effects: SideEffect | None = None
    ) -> list[ModuleSource]:
        """Those that may have run and have such `effects`; with None, those that set attributes."""
        key = frozenset(involved), effects, len(self._sources.reached)
        if key not in self._effectful:
            self._effectful[key] = [
                each
                for each in self._may_have_run(involved)
                if (each.effects & effects if effects else each.code and each.code.assigns)
            ]
        return self._effectful[key]

    def _may_have_run(self, involved: set[Distribution]) -> list[ModuleSource]:
        """All that was reached, and what the distributions involved import under conditions."""
        reached = [*self._sources.reached.values(), *self._at_start_up]
        own = (each for each in reached if each.code and each.file.distribution in involved)
        conditional = {e.absolute(n) for e in own if e.code for n in _conditional_imports(e.code)}
        files = ((name, self._finder.find(name)) for name in sorted(conditional))
        names = [name for name, file in files if file and file.distribution in involved]
        return [*reached, *self._sources.read(names)]

    @cached_property
    def _at_start_up(self) -> list[ModuleSource]:
        """The modules that .pth files and `site` import."""
        lines = (line for line in self._finder.pth_lines if line.startswith("import"))
        names = {name for line in lines for name in re.findall(r"[\w.]+", line)}
        return self._sources.read(sorted({*names, "sitecustomize"}))

    def _has_extensions(self, distribution: Distribution) -> bool:
        return any(path.endswith(".so") for path in self._finder.paths.get(distribution, ()))


@lru_cache
def _removed(module: str, version: Version) -> set[str]:
    releases = table("modules")["removed"].get(module, {})
    gone = (names for since, names in releases.items() if version.release >= Version(since).release)
    return {name for names in gone for name in names.split()}


def _conditional_imports(code: ModuleCode) -> Iterator[str]:
    """With what its `except` clauses import, which may put a stand-in into `sys.modules`."""
    yield from code.conditional
    handlers = (h for each in code.actions if isinstance(each, TryBlock) for h in each.handlers)
    for action in (action for handler in handlers for action in handler.body):
        if isinstance(action, ImportStatement):
            start = action.module if action.module.endswith(".") else f"{action.module}."
            yield from (action.module, *(start + name for name in action.names))


def _spells(source: ModuleSource, *names: str) -> bool:
    return not (source.code and source.code.strings.isdisjoint(names))


def _top(name: str) -> str:
    return name.partition(".")[0]
