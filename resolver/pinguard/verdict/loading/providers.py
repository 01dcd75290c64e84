"""Who provides a library that the loader's search does not find."""

import re
from functools import cached_property, partial

from packaging.utils import NormalizedName

from pinguard.model.distribution import Distribution
from pinguard.model.finding import Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.model.sonames import gpu_vendor, stem, toolkit_of
from pinguard.verdict.environment import Environment
from pinguard.verdict.loading.dlopen import Loader, Route
from pinguard.verdict.loading.errors import ErrorCause, LoadError
from pinguard.verdict.loading.layout import Library
from pinguard.verdict.rules import Rule

_NEVER_PROVIDES = re.compile(r"/(stubs|compat)/")


def is_stub(path: str) -> bool:
    """Link-time stubs and forward-compatibility drivers are never what gets loaded."""
    return bool(_NEVER_PROVIDES.search(path))


class Providers:
    """Where one distribution may get a library from, besides ld.so's search."""

    def __init__(self, environment: Environment, loader: Loader, subject: Distribution) -> None:
        self._subject = subject
        self._environment = environment
        self._target = environment.target
        self._rules = environment.rules
        self._layout = loader.layout
        self._loader = loader

    @cached_property
    def _needed(self) -> set[str]:
        return {name for library in self._layout.of(self._subject.name) for name in library.needed}

    @cached_property
    def linked(self) -> frozenset[NormalizedName]:
        """Wheels whose private libraries it links. They must be imported before it."""
        needed = self._needed - {library.name for library in self._layout.of(self._subject.name)}
        names = {
            library.owner.name
            for name in needed
            for library in self._layout.in_wheels(name)
            if library.owner and _is_private(name, library.owner)
        }
        for rule in {self._rules.library_owner(name) for name in needed}:
            names.update(self._installed(rule))
        return frozenset(names - {self._subject.name})

    def _installed(self, rule: Rule | None) -> list[NormalizedName]:
        return [n for n in self._environment.distributions if rule and matches(n, rule.packages)]

    @cached_property
    def related(self) -> frozenset[NormalizedName]:
        name, reach = self._subject.name, self._environment.reach
        # One project often comes as several wheels, which a shared parent imports in order.
        siblings = {
            part
            for parent, parts in self._environment.dependencies.items()
            if name in parts and name.startswith(f"{parent}-")
            for part in parts
            if part.startswith(f"{parent}-")
        }
        return reach(name).union(siblings, *map(reach, self.linked))

    @cached_property
    def _searches(self) -> list[Rule]:
        """Rules on where its Python code, or a finder that it depends on, looks for libraries."""
        finders = self._environment.dependencies.get(self._subject.name, ())
        inherited = [rule for name in finders for rule in self._rules.of(name) if rule.lends_search]
        return [*self._rules.of(self._subject.name), *inherited]

    def preloaded(self, name: str, needed_by: Library | None = None) -> Library | None:
        """The copy in a related wheel, nearest first."""
        copies = [c for c in self._layout.in_wheels(name) if not is_stub(c.path)]
        if not copies:
            return self._loaded_by_conda(name)
        anywhere = any(rule.finds_wheels for rule in self._searches)
        related = self.related
        if needed_by and needed_by.owner:
            related |= self._environment.reach(needed_by.owner.name)
        near = needed_by.path if needed_by else ""
        return max(
            (c for c in copies if c.owner and (anywhere or c.owner.name in related)),
            key=lambda copy: (_shared_folders(copy.path, near), copy.owner == self._subject),
            default=None,
        )

    def _loaded_by_conda(self, name: str) -> Library | None:
        """The environment's copy, if a package of conda's that it depends on links that."""
        if not self._target.python.rpath:
            return None
        related = filter(None, map(self._environment.distributions.get, self.related))
        if not any(each.offers_only and name in each.offers for each in related):
            return None
        hit = self._loader.search.in_folders(name, self._target.python.rpath, Route.PRELOAD)
        return hit.library if hit else None

    def fallback(self, name: str, needed_by: Library | None = None) -> Library | None:
        if library := self.preloaded(name, needed_by):
            return library
        folders = tuple(folder for rule in self._searches for folder in rule.finds_folders)
        hit = self._loader.search.in_folders(name, folders, Route.PRELOAD)
        return hit.library if hit else None

    def not_found(self, name: str) -> LoadError | None:
        """The error for a library that was not found; None if an unread package has it."""
        distributions = self._environment.distributions
        if any(name in distributions[n].offers for n in self.related if n in distributions):
            return None
        on_system = self._loader.other_majors(name)
        other_major = bool(on_system) or self._other_toolkit(name)
        missing = partial(LoadError, Kind.MISSING_LIBRARY, name=name)
        if reason := self._why_unknown(name, other_major):
            return missing(ErrorCause.UNKNOWN, Verdict.UNCHECKED, remark=reason)
        unrelated = self._unrelated_provider(name)
        if unrelated and not on_system:
            return missing(ErrorCause.IMPORT_ORDER, Verdict.WARN, remark=unrelated)
        cause, partner = self._cause(name, other_major)
        return missing(cause, Verdict.FAIL, partner=partner, remark=unrelated)

    def _cause(self, name: str, other_major: bool) -> tuple[ErrorCause, NormalizedName | None]:
        if rule := self._rules.library_owner(name):
            owners = self._installed(rule)
            if not owners:
                return ErrorCause.UNINSTALLED, NormalizedName(rule.packages[0])
            return ErrorCause.OTHER_BUILD, owners[0]
        if gpu_vendor(name):
            partner = self._linked_with_other_major(name)
            if other_major or partner:
                return ErrorCause.OTHER_MAJOR, partner
        return ErrorCause.ABSENT, None

    def _linked_with_other_major(self, name: str) -> NormalizedName | None:
        for linked in sorted(self.linked):
            for each in self._environment.reach(linked):
                if any(stem(library.name) == stem(name) for library in self._layout.of(each)):
                    return linked
        return None

    def _other_toolkit(self, name: str) -> bool:
        toolkit = toolkit_of(name)
        # ROCm's own number is not that of its sonames.
        has = self._target.cuda if toolkit and toolkit.vendor == "CUDA" else None
        return bool(toolkit and has and has.major != toolkit.major)

    def _unrelated_provider(self, name: str) -> str | None:
        owners = [c.owner for c in self._layout.in_wheels(name) if not is_stub(c.path)]
        owners += [d for d in self._environment.distributions.values() if name in d.offers]
        return next((owner.name for owner in owners if owner), None)

    def _why_unknown(self, name: str, other_major: bool) -> str | None:
        gpu = gpu_vendor(name) is not None
        if reason := self._unread_provider(name, gpu, other_major):
            return reason
        rule = self._rules.library_owner(name)
        unseen_owner = rule and not self._installed(rule)
        for step in self._environment.unchecked_steps:
            # A build takes its GPU libraries from the image; a wheel may bring its own.
            from_image = gpu and other_major and not step.unreachable
            if unseen_owner or (step.package in self.related and not from_image):
                return f"{step.reason} ({step.source})" if step.source else step.reason
        if rule and not (unseen_owner and any(each.gpu_libraries for each in self._target.doubts)):
            return None  # An image's own folders never hold a wheel's private library.
        for each in self._target.doubts:
            if each.reaches(name):
                return f"{each.reason} ({each.source})" if each.source else each.reason
        return None

    def _unread_provider(self, name: str, gpu: bool, other_major: bool) -> str | None:
        environment = self._environment
        if environment.partial and (dependency := self._unread_dependency(gpu)):
            return f"{dependency} was not read, and may bring it"
        owners = self._installed(self._rules.library_owner(name))
        for each in owners or sorted(self.related):
            distribution = environment.distributions.get(each)
            if distribution is None or not distribution.unread or distribution.offers_only:
                continue
            # A build, or the image, takes its GPU libraries from the image's own toolkit.
            from_image = distribution.artifact is None or not distribution.artifact.is_wheel
            if gpu and from_image and (other_major or distribution.artifact is None):
                continue
            if distribution.artifact is None and not (owners or self._target.exact):
                return "the catalogue does not list all that comes with the image"
            return f"{each} was not read ({distribution.unread}), and may bring it"
        return None

    def _unread_dependency(self, gpu: bool) -> str | None:
        for name in sorted(self._needed):
            if (rule := self._rules.library_owner(name)) and not self._installed(rule):
                return rule.packages[0]
        for dependency in sorted(self._environment.dependencies.get(self._subject.name, ())):
            if not gpu or any(rule.brings_gpu_libraries for rule in self._rules.of(dependency)):
                return dependency
        return None


def _is_private(soname: str, owner: Distribution) -> bool:
    """No system offers it: it has no ABI number, or it is named after its package."""
    if gpu_vendor(soname):
        return False
    name = stem(soname).removeprefix("lib").lower().replace("_", "-")
    return ".so." not in soname or name.startswith(owner.name) or owner.name == f"py{name}"


def _shared_folders(one: str, other: str) -> int:
    count = 0
    for left, right in zip(one.split("/"), other.split("/"), strict=False):
        if left != right:
            break
        count += 1
    return count
