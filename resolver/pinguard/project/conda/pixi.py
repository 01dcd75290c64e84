"""A pixi workspace: pixi.toml or the `tool.pixi` of a pyproject.toml, with its pixi.lock."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes, Installer, Step
from pinguard.model.conda import CondaSettings, CondaSpec, CondaStep
from pinguard.project.conda.locks import ON_SUBDIR, read_pixi_lock
from pinguard.project.document import Node, read_toml
from pinguard.project.pyproject.uv import link_page
from pinguard.project.reading import Reading, merge, unique
from pinguard.project.specs import parse_requirement
from pinguard.project.text import source_of
from pinguard.project.view import View, join, lines_of
from pinguard.project.yaml_document import YamlNode, read_yaml

DEFAULT = "default"


def find_manifest(folder: str, view: View) -> Path | None:
    if manifest := view.file(folder, "pixi.toml"):
        return manifest
    project = view.file(folder, "pyproject.toml")
    return project if project and read_toml(project)["tool"]["pixi"] else None


class PixiWorkspace:
    def __init__(self, manifest: Path, folder: str, view: View) -> None:
        """`folder` is where pixi sees the manifest."""
        self._path, self._folder, self._view = manifest, folder, view
        self._root = root = read_toml(manifest)
        self._is_pyproject = bool(root["tool"]["pixi"])
        self._pixi = pixi = root["tool"]["pixi"] or root
        self._workspace = pixi["workspace"] or pixi["project"]
        if not self._workspace:
            raise pixi["workspace"].error("is missing", "name the manifest of the workspace")

    @cached_property
    def _lock(self) -> YamlNode | None:
        lock = self._view.file(self._folder, "pixi.lock")
        return read_yaml(lines_of(lock)) if lock else None

    @property
    def environments(self) -> tuple[str, ...]:
        return unique((DEFAULT, *self._pixi["environments"].names()))

    def read(self, environment: str) -> tuple[CondaStep, Reading]:
        features = self._features(environment)
        tables = [table for feature in features.values() for table in _with_targets(feature)]
        variables = (table["activation"]["env"]["LD_LIBRARY_PATH"].text() for _, table in tables)
        library_path = next(filter(None, variables), None)
        if self._lock and self._lock["environments"][environment]:
            step, wheels = read_pixi_lock(self._lock, self._view, environment)
            return replace(step, library_path=library_path), wheels
        specs = [spec for feature in features.values() for spec in _conda_specs(feature)]
        python = self._root["project"]["requires-python"]
        if self._is_pyproject and not any(spec.name == "python" for spec in specs):
            specs.append(CondaSpec(f"python {python.text().replace(' ', '')}", python.source))
        cudas = (each["system-requirements"]["cuda"].text() for each in features.values())
        is_strict = self._workspace["channel-priority"].text() != "disabled"
        step = CondaStep(
            tuple(specs),
            source_of(self._path),
            CondaSettings(self._channels(features), is_strict),
            cuda=next(filter(None, cudas), ""),
            adds_pip=False,
            library_path=library_path,
        )
        return step, merge(*self._wheels(features, tables))

    def _features(self, environment: str) -> dict[str, Node]:
        entry = self._pixi["environments"][environment]
        is_table = isinstance(entry.value, dict)
        names = (entry["features"] if is_table else entry).texts()
        features = {name: self._pixi["feature"][name] for name in names}
        if not (is_table and entry["no-default-feature"].flag()):
            features[DEFAULT] = self._pixi
        return features

    def _channels(self, features: dict[str, Node]) -> tuple[str, ...]:
        lists = [*(each["channels"] for each in features.values()), self._workspace["channels"]]
        ranked = [
            (-each["priority"].number(), each["channel"].required())
            if isinstance(each.value, dict)
            else (0, each.required())
            for listing in lists
            for each in listing
        ]
        return unique(name for _, name in sorted(ranked, key=lambda pair: pair[0]))

    def _wheels(
        self, features: dict[str, Node], tables: list[tuple[str | None, Node]]
    ) -> Iterator[Reading]:
        options = [each["pypi-options"] for each in (*features.values(), self._workspace)]
        pages = (page for each in options for page in each["find-links"])
        indexes = Indexes(
            next(filter(None, (each["index-url"].text() for each in options)), None),
            unique(url for each in options for url in each["extra-index-urls"].texts()),
            tuple(
                link_page((page["url"] or page["path"]).required(), self._folder, self._view)
                for page in pages
            ),
            first_match=True,
            strategy=next(filter(None, map(_unsafe_strategy, options)), None),
        )
        indexes = replace(indexes, first_match=not indexes.strategy)
        yield Reading(
            Step(installer=Installer.UV_PIP, indexes=indexes, source=source_of(self._path))
        )
        if self._is_pyproject:
            yield self._of_project(features)
        for subdir, table in tables:
            for name, entry in table["pypi-dependencies"].items():
                yield self._wheel(name, entry, subdir)

    def _of_project(self, features: dict[str, Node]) -> Reading:
        """Its dependencies belong to the default feature, and each extra or group is a feature."""
        project, names = self._root["project"], set(map(canonicalize_name, features))
        sections = (project["optional-dependencies"], self._root["dependency-groups"])
        lists = [each for s in sections for n, each in s.items() if canonicalize_name(n) in names]
        lists += [project["dependencies"]] if DEFAULT in features else []
        entries = (each for listing in lists for each in listing if isinstance(each.value, str))
        return merge(*(self._requirement(each.text(), each) for each in entries))

    def _wheel(self, name: str, entry: Node, subdir: str | None) -> Reading:
        marker = f" ; {ON_SUBDIR[subdir]}" if subdir else ""
        if not isinstance(entry.value, dict):
            return self._requirement(f"{name}{_bound(entry)}{marker}", entry)
        extras = ",".join(entry["extras"].texts())
        name += f"[{extras}]" if extras else ""
        if git := entry["git"].text():
            ref = (entry["rev"] or entry["tag"] or entry["branch"]).text()
            name += f" @ git+{git.removeprefix('git+')}{ref and '@'}{ref}"
        elif entry["path"] or entry["url"]:
            name += f" @ {entry['url'].text() or join(self._folder, entry['path'].text())}"
        else:
            name += _bound(entry["version"])
        reading = self._requirement(name + marker, entry)
        if not entry["index"]:
            return reading
        own = Indexes(entry["index"].required(), first_match=True)
        lines = tuple(replace(line, indexes=own) for line in reading.step.demands)
        return replace(reading, step=replace(reading.step, demands=lines))

    def _requirement(self, text: str, entry: Node) -> Reading:
        return parse_requirement(text, entry.source, view=self._view, installer=Installer.UV_PIP)


def _unsafe_strategy(options: Node) -> str | None:
    strategy = options["index-strategy"].text()
    return strategy if strategy.startswith("unsafe-") else None


def _bound(version: Node) -> str:
    return "" if version.text().strip() == "*" else version.text()


def _with_targets(feature: Node) -> Iterator[tuple[str | None, Node]]:
    """Its tables that hold on Linux, the widest first, with the subdir that limits each."""
    yield None, feature
    yield from ((None, feature["target"][name]) for name in ("unix", "linux"))
    yield from ((subdir, feature["target"][subdir]) for subdir in ON_SUBDIR)


def _conda_specs(feature: Node) -> Iterator[CondaSpec]:
    """Of the entries for one name, that of the narrowest target counts."""
    for subdir in ON_SUBDIR:
        tables = (table for only, table in _with_targets(feature) if only in (None, subdir))
        entries = {name: e for table in tables for name, e in table["dependencies"].items()}
        for name, entry in entries.items():
            yield CondaSpec(_match_spec(name, entry), entry.source, subdir)


def _match_spec(name: str, entry: Node) -> str:
    if not isinstance(entry.value, dict):
        return f"{name} {entry.text()}"
    if place := entry["url"] or entry["path"] or entry["git"]:
        return place.text()
    channel = f"{entry['channel'].text()}::" if entry["channel"] else ""
    version = entry["version"].text().replace(" ", "") or "*"
    return f"{channel}{name} {version} {entry['build'].text()}".strip()
