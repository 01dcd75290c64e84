"""The services of a compose file that have a `build`."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream

from pinguard.definitions.definition import Definition, Read, environment
from pinguard.definitions.yaml_file import YamlMapping, load_yaml
from pinguard.dockerfile.budget import BuildBudget
from pinguard.dockerfile.shell.expansion import VariableScope
from pinguard.dockerfile.shell.words import Scanner
from pinguard.dockerfile.text import Text, is_known
from pinguard.model.errors import LimitError, PinguardError
from pinguard.model.source import Source
from pinguard.project.git_root import leaves_repository
from pinguard.project.text import read_text, source_of

MAX_FILE_CHAIN = 16
DEFAULT_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")

_ESCAPE = "\x01"
"""Compose has no escape character but `$$`, so the scanner gets one that YAML cannot hold."""


def read_compose(path: Path) -> Iterator[Read]:
    yield from _Compose(path).definitions(path, set())


class _Compose:
    def __init__(self, path: Path) -> None:
        self._top = path
        self._scope = VariableScope(environment(), BuildBudget())
        self._documents: dict[Path, YamlMapping] = {}

    def definitions(self, path: Path, seen: set[str]) -> Iterator[Read]:
        seen.add(os.path.realpath(path))
        self._load_dotenv(path.with_name(".env"))
        override = _override_of(path)
        for name in {**self._services(path), **(self._services(override) if override else {})}:
            try:
                build = self._build(path, name)
                if override:
                    build = _merged(build, self._build(override, name))
                elif build and not build.keys() & {"context", "dockerfile"}:
                    # Such a file is meant for `-f compose.yaml -f FILE`.
                    build = _merged(self._build(_default_beside(path), name), build)
                if build:
                    yield self._definition(name, build, path)
            except PinguardError as error:
                yield error.reworded(f"{name}: {error.message}", hint=None, source=error.source)
        for entry in self._document(path).sequence("include"):
            names = entry.get("path") if isinstance(entry, dict) else entry
            first = names[0] if isinstance(names, list) and names else names
            other = path.parent / self._expanded(first, source_of(path))
            if os.path.isfile(other) and os.path.realpath(other) not in seen:
                yield from self.definitions(other, seen)

    def _document(self, path: Path) -> YamlMapping:
        if path != self._top and leaves_repository(path, self._top):
            raise PinguardError("names a file outside the repository", source=source_of(self._top))
        if path not in self._documents:
            self._documents[path] = load_yaml(path)
        return self._documents[path]

    def _services(self, path: Path) -> YamlMapping:
        return self._document(path).mapping("services")

    def _load_dotenv(self, path: Path) -> None:
        if not os.path.isfile(path) or leaves_repository(path, self._top):
            return
        earlier = set(self._scope.variables)
        for key, value, original, invalid in parse_stream(io.StringIO(read_text(path))):
            source = source_of(path, original.line)
            if invalid:
                raise PinguardError("expected NAME=VALUE", source=source)
            if key and value is not None and key not in earlier:
                literal = re.search(r"^[^=]*=\s*'", original.string)
                self._scope.variables[key] = value if literal else self._expanded(value, source)

    def _expanded(self, value: object, source: Source) -> str:
        if not isinstance(value, str):
            raise PinguardError("expected text", source=source)
        text = Text.at(value.replace("$$", f"{_ESCAPE}$"), source)
        return self._scope.value(Scanner(text, _ESCAPE).quoted())

    def _build(self, path: Path, name: str, depth: int = 0) -> dict[str, Any]:
        """The service's `build`, over that of the service which it extends."""
        service = self._services(path).mapping(name)
        source = source_of(path, service.line)
        if depth > MAX_FILE_CHAIN:
            raise LimitError(f"`extends` goes more than {MAX_FILE_CHAIN} deep", source=source)
        extends, inherited = service.mapping("extends"), {}
        if parent := extends.text("service") or service.text("extends"):
            other = path.parent / (self._expanded(extends.text("file"), source) or path.name)
            inherited = self._build(other, parent, depth + 1)
        given = service.mapping("build") or YamlMapping(context=service.get("build"))
        keys = (k for k in ("context", "dockerfile", "target") if given.get(k))
        own: dict[str, Any] = {key: self._expanded(given[key], source) for key in keys}
        if "dockerfile_inline" in given:
            raise PinguardError("`dockerfile_inline` is not read", source=source)
        if "context" in own:
            own["folder"] = path.parent
        if args := dict(self._args(given, source)):
            own["args"] = args
        platforms = given.sequence("platforms") or filter(None, [service.get("platform")])
        if (service.get("build") or inherited) and (
            names := [self._expanded(p, source) for p in platforms]
        ):
            own["platforms"] = tuple(names)
        if own and (tags := [t for t in (service.get("image"), *given.sequence("tags")) if t]):
            own["tags"] = tuple(self._expanded(each, source) for each in tags)
        return _merged(inherited, own | {"source": source}) if own else inherited

    def _args(self, build: YamlMapping, source: Source) -> Iterator[tuple[str, str]]:
        """One with no value takes the variable of its name, if that is set."""
        listed = (self._expanded(each, source).partition("=") for each in build.sequence("args"))
        values = {name: value if equals else None for name, equals, value in listed}
        for name, value in build.mapping("args").items():
            values[name] = None if value is None else self._expanded(value, source)
        for name, value in values.items():
            if value is not None or name in self._scope.variables:
                yield name, self._scope.variables[name] if value is None else value

    def _definition(self, name: str, build: dict[str, Any], path: Path) -> Definition:
        context = build.get("folder", path.parent) / build.get("context", ".")
        dockerfile = context / build.get("dockerfile", "Dockerfile")
        args, platforms = build.get("args", {}), build.get("platforms", ())
        stage = build.get("target") or None
        platforms = tuple(each for each in platforms if each and is_known(each))
        tags = build.get("tags", ())
        return Definition(name, build["source"], dockerfile, context, stage, args, platforms, tags)


def _merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    args = base.get("args", {}) | over.get("args", {})
    return base | over | ({"args": args} if args else {})


def _override_of(path: Path) -> Path | None:
    names = (f"{path.stem}.override{suffix}" for suffix in (".yaml", ".yml"))
    found = (path.with_name(name) for name in names if path.name in DEFAULT_NAMES)
    return next(filter(os.path.isfile, found), None)


def _default_beside(path: Path) -> Path:
    return next(filter(os.path.isfile, map(path.with_name, DEFAULT_NAMES)), path)
