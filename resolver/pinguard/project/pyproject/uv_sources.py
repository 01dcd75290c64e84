"""`[tool.uv.sources]`, and the workspace to which a project belongs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import cached_property
from itertools import takewhile

from packaging.requirements import Requirement
from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import Indexes, UncheckedStep
from pinguard.project.conditions import condition
from pinguard.project.document import Node, read_toml
from pinguard.project.pyproject.declared import Dependencies, Dependency, condition_in
from pinguard.project.pyproject.uv import index_url, link_page, url_of
from pinguard.project.spec_syntax import DirectUrl
from pinguard.project.view import View, join

MAX_WORKSPACE_DEPTH = 5


@dataclass(frozen=True)
class Workspace:
    tool: Node
    """`[tool.uv]` of the project in `folder`."""
    folder: str
    view: View

    @cached_property
    def root(self) -> "Workspace":
        """The nearest workspace of which this is a member, or else itself."""
        if self.tool["workspace"]:
            return self
        for levels in range(1, MAX_WORKSPACE_DEPTH):
            folder = join(self.folder, "../" * levels)
            if path := self.view.file(folder, "pyproject.toml"):
                outer = Workspace(read_toml(path)["tool"]["uv"], folder, self.view)
                return outer if self.folder in outer.members.values() else self
        return self

    @cached_property
    def members(self) -> dict[NormalizedName, str]:
        found = {}
        for folder in (self.folder, *self._member_folders()):
            path = self.view.file(folder, "pyproject.toml")
            if path and (name := read_toml(path)["project"]["name"].text()):
                found[canonicalize_name(name)] = folder
        return found

    def _member_folders(self) -> Iterator[str]:
        excluded = [join(self.folder, p) for p in self.tool["workspace"]["exclude"].texts()]
        for pattern in self.tool["workspace"]["members"].texts():
            parts = [part for part in pattern.split("/") if part not in ("", ".")]
            fixed = list(takewhile(lambda part: not set(part) & set("*?["), parts))
            base, rest = join(self.folder, "/".join(fixed)), "/".join(parts[len(fixed) :])
            folders = [] if rest else [base]
            if rest and (here := self.view.find(base)):
                matches = sorted(here.glob(rest if rest == "**" else rest.replace("**", "*")))
                folders = [join(base, match.relative_to(here).as_posix()) for match in matches]
            yield from (f for f in folders if not any(fnmatch(f, no) for no in excluded))

    def sourced(self, dep: Dependency, section: tuple[str, str]) -> Dependencies:
        """One dependency for each source that applies in a `section`, like `("extra", "cuda")`."""
        requirement = dep.spec
        if isinstance(requirement, DirectUrl):
            return [dep]
        owner = self if self._entries(requirement.name, section) else self.root
        found: Dependencies = []
        elsewhere = condition(requirement.marker)
        for entry in owner._entries(requirement.name, section):
            when = condition_in(entry["marker"])
            if both := when & condition(requirement.marker):
                found.append(owner._from(entry, dep, both.restrict(requirement)))
            elsewhere &= ~when
        if not found:
            return [dep]
        return [*found, replace(dep, spec=elsewhere.restrict(requirement))] if elsewhere else found

    def _entries(self, name: str, section: tuple[str, str]) -> list[Node]:
        return [
            entry
            for key, node in self.tool["sources"].items()
            if canonicalize_name(key) == canonicalize_name(name)
            for entry in node.several()
            if all(
                (kind, canonicalize_name(entry[kind].text())) == section
                for kind in ("extra", "group")
                if entry[kind]
            )
        ]

    def _from(
        self, entry: Node, dep: Dependency, requirement: Requirement
    ) -> Dependency | UncheckedStep:
        if entry["index"]:
            return Dependency(requirement, dep.source, self._index(entry["index"]))
        name = canonicalize_name(requirement.name)
        if entry["git"]:
            place = "git+" + entry["git"].required().removeprefix("git+")
        elif entry["url"]:
            place = entry["url"].required()
        elif entry["path"]:
            place = join(self.folder, entry["path"].required())
        elif name in self.root.members:
            place = self.root.members[name]
        else:
            return UncheckedStep(f"the workspace member {name} was not found", dep.source, name)
        link = DirectUrl(place, name, frozenset(requirement.extras), requirement.marker)
        return Dependency(link, dep.source)

    def _index(self, name: Node) -> Indexes:
        for owner in (self, self.root):
            for index in owner.tool["index"]:
                if index["name"].text() == name.text():
                    place = (url_of(index, self.view), owner.folder, self.view)
                    if index["format"].text() == "flat":
                        return Indexes(find_links=(link_page(*place),), no_index=True)
                    return Indexes(index_url(*place), first_match=True)
        raise name.error(f"names {name.text()!r}, which no [[tool.uv.index]] defines")
