"""One Python project: its pyproject.toml, setup.cfg and setup.py taken together."""

from functools import cached_property
from pathlib import Path

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.build import UncheckedStep
from pinguard.project.document import Node, parse_toml, read_toml
from pinguard.project.names import PROJECT_FILES
from pinguard.project.pyproject import poetry
from pinguard.project.pyproject.declared import DeclaredDeps, Dependencies, dependencies_in
from pinguard.project.pyproject.setuptools import read_listed_files, read_setup_cfg, read_setup_py
from pinguard.project.pyproject.uv_sources import Workspace
from pinguard.project.text import source_of
from pinguard.project.view import View

_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core", "py_build_cmake", "sipbuild")


class Project:
    def __init__(self, path: Path, folder: str, view: View) -> None:
        """`path` is one of its files on this machine; `folder` is where the installer sees it."""
        self.folder = folder
        self.view = view
        self.path = path
        toml = self._file("pyproject.toml")
        self.root: Node = read_toml(toml) if toml else parse_toml(path, "")
        self.source = source_of(path)
        self.poetry = self.root["tool"]["poetry"]
        self.workspace = Workspace(self.root["tool"]["uv"], folder, view)

    @classmethod
    def find(cls, folder: str, view: View) -> "Project | None":
        path = next(filter(None, (view.file(folder, name) for name in PROJECT_FILES)), None)
        return cls(path, folder, view) if path else None

    @cached_property
    def name(self) -> NormalizedName | None:
        return canonicalize_name(self.declared.name) if self.declared.name else None

    @cached_property
    def groups(self) -> dict[NormalizedName, Dependencies]:
        groups = poetry.groups(self.poetry, _dependency_groups(self.root["dependency-groups"]))
        if legacy := self.workspace.tool["dev-dependencies"]:
            groups.setdefault(canonicalize_name("dev"), []).extend(dependencies_in(legacy))
        return groups

    @cached_property
    def declared(self) -> DeclaredDeps:
        table = self.root["project"]
        dynamic = table["dynamic"].texts() if table else ["dependencies", "optional-dependencies"]
        found = self._from_tools()
        found.name = table["name"].text() or found.name
        if table["dependencies"] or ("dependencies" not in dynamic and not self.poetry):
            found.main = dependencies_in(table["dependencies"])
        elif found.main is None and table and not self.poetry:
            found.main = [self._computed("dependencies")]
        optional = table["optional-dependencies"]
        if optional or ("optional-dependencies" not in dynamic and not self.poetry):
            found.extras = {canonicalize_name(n): dependencies_in(e) for n, e in optional.items()}
            found.unknown_extras = None
        elif table and not found.extras:
            found.unknown_extras = found.unknown_extras or self._computed("extras")
        backend = self.root["build-system"]["build-backend"].text()
        found.compiles |= backend.startswith(_COMPILING_BACKENDS)
        return found

    def _file(self, name: str) -> Path | None:
        given = self.path.suffix.lower() == Path(name).suffix
        return self.path if given else self.view.file(self.folder, name)

    def _computed(self, what: str) -> UncheckedStep:
        source = self.root["project"]["dynamic"].source
        return UncheckedStep(f"the project's build computes its {what}", source)

    def _from_tools(self) -> DeclaredDeps:
        """Later layers win, as setup.py does over setup.cfg."""
        layers = []
        if cfg := self._file("setup.cfg"):
            layers.append(read_setup_cfg(cfg, self.folder, self.view))
        if script := self._file("setup.py"):
            layers.append(read_setup_py(script, self.folder, self.view))
        layers += [self._from_named_files(), poetry.declared(self.poetry)]
        found = DeclaredDeps()
        for layer in layers:
            found.name = layer.name or found.name
            found.main = found.main if layer.main is None else layer.main
            found.extras |= layer.extras
            found.unknown_extras = layer.unknown_extras or found.unknown_extras
            found.compiles |= layer.compiles
        return found

    def _from_named_files(self) -> DeclaredDeps:
        def read(names: Node) -> Dependencies:
            return read_listed_files(names.texts(), self.folder, self.view, names.source)

        setuptools = self.root["tool"]["setuptools"]
        hatch = self.root["tool"]["hatch"]["metadata"]["hooks"]["requirements_txt"]
        main = setuptools["dynamic"]["dependencies"]["file"] or hatch["files"] or hatch["filename"]
        extras = [(n, e["file"]) for n, e in setuptools["dynamic"]["optional-dependencies"].items()]
        extras += hatch["optional-dependencies"].items()
        return DeclaredDeps(
            main=read(main) if main else None,
            extras={canonicalize_name(name): read(files) for name, files in extras},
            compiles=bool(setuptools["ext-modules"]),
        )


def _dependency_groups(table: Node) -> dict[NormalizedName, Dependencies]:
    """PEP 735, with `include-group` expanded."""
    groups = {canonicalize_name(name): node for name, node in table.items()}
    expanded: dict[NormalizedName, Dependencies] = {}

    def expand(name: NormalizedName, parents: tuple[str, ...]) -> Dependencies:
        if name not in expanded:
            found: Dependencies = []
            for entry in groups[name]:
                if isinstance(entry.value, dict):
                    found += include(entry["include-group"], (*parents, name))
                else:
                    found += dependencies_in([entry])
            expanded[name] = list(dict.fromkeys(found))
        return expanded[name]

    def include(entry: Node, parents: tuple[str, ...]) -> Dependencies:
        name = canonicalize_name(entry.required())
        if name not in groups:
            raise entry.error(f"names the group {name!r}, which does not exist")
        if name in parents:
            raise entry.error(f"goes round in a circle: {' → '.join((*parents, name))}")
        return expand(name, parents)

    return {name: expand(name, ()) for name in groups}
