"""The options that commands share, each declared once under its field of `Options`.

Both typer and the bundle's argparse are built from this table.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from pinguard.api.options import Options
from pinguard.model.errors import PinguardError


class Flag(NamedTuple):
    spelling: str
    """`-r --requirement FILE`. One without a metavar is a switch."""
    meaning: str
    kind: type = str
    """`list` if it may be repeated."""

    @property
    def names(self) -> list[str]:
        return [word for word in self.spelling.split() if word.startswith("-")]

    @property
    def metavar(self) -> str | None:
        return None if self.kind is bool else self.spelling.split()[-1]

    @property
    def help(self) -> str:
        return f"{self.meaning} Repeatable." if self.kind is list else self.meaning


PROJECT = {
    "requirement_files": Flag("-r --requirement FILE", "A requirements file, as in pip.", list),
    "constraint_files": Flag("-c --constraint FILE", "A constraints file, as in pip.", list),
    "extras": Flag("--extra NAME", "An extra of the project or lock.", list),
    "groups": Flag("--group NAME", "A dependency group of the project or lock.", list),
    "build_args": Flag("--build-arg NAME=VALUE", "As for `docker build`.", list),
    "stage": Flag("--stage NAME", "The Dockerfile stage to judge. Default: the last."),
    "context": Flag("--context DIR", "The build context of the Dockerfile."),
    "config": Flag("--config FILE", "Default: pinguard.toml or pyproject.toml."),
    "targets": Flag("--target NAME", "Only this target of the configuration.", list),
}
TARGET = {
    "image": Flag("--image REF", "An image. Default: the Dockerfile's, else this system."),
    "root": Flag("--root DIR", "An unpacked root file system."),
    "snapshot": Flag("--snapshot FILE", "A file that `pinguard snapshot` wrote."),
    "python": Flag("--python VERSION|PATH", "The target's Python: 3.12, or an interpreter."),
    "arch": Flag("--arch ARCH", "x86_64 or aarch64."),
    "driver": Flag("--driver VERSION", "The NVIDIA driver it will run on: 570.133.20."),
    "gpus": Flag("--gpu GPU", "A GPU it will run on: sm_90, H100, gfx942.", list),
    "require": Flag("--require CAPABILITY", "Fail without it: fp8 or gpu-aware-mpi.", list),
    "imports": Flag("--import MODULE", "A module that must load, optional or not.", list),
}
INDEX = {
    "index_url": Flag("-i --index-url URL", "The package index. Default: pip's."),
    "extra_index_urls": Flag("--extra-index-url URL", "A further index.", list),
    "find_links": Flag("-f --find-links URL|DIR", "A page or folder of wheels.", list),
    "no_index": Flag("--no-index", "Look only in --find-links.", bool),
    "exclude_newer": Flag("--exclude-newer DATE", "Ignore files that were uploaded later."),
    "no_deps": Flag("--no-deps", "Leave dependencies out.", bool),
    "pre": Flag("--pre", "Allow pre-releases.", bool),
    "allow_major": Flag("--allow-major", "Let a pin go back across a major version.", bool),
    "offline": Flag("--offline", "Use only the cache.", bool),
    "offline_ok": Flag("--offline-ok", "With no network, check what the cache allows.", bool),
    "max_age": Flag("--max-age SECONDS", "How long an index page is trusted. Default: 300.", float),
}
FLAGS = PROJECT | TARGET | INDEX

STRICT = Flag("--strict", "Also exit 1 for a warning, or for anything not checked.", bool)
VERBOSE = Flag("-v --verbose", "Show every package, symbol and optional part.", bool)
ANY_FORMAT = Flag("--format FORMAT", "text, json, markdown, github or sarif.")
PLAIN_FORMAT = Flag("--format FORMAT", "text or json.")


def options_from(values: Mapping[str, Any]) -> Options:
    given = {field: value for field, value in values.items() if value not in (None, [], ())}
    for field, value in given.items():
        # Mostly an unset shell variable. To take it as "not given" would judge another target.
        if value == "" or (FLAGS[field].kind is list and "" in value):
            raise PinguardError(f"{FLAGS[field].names[-1]} was given an empty value")
    if not given.get("max_age", 0) >= 0:
        raise PinguardError(f"--max-age takes 0 or more seconds, not {given['max_age']:g}")
    if "build_args" in given:
        given["build_args"] = _build_args(given["build_args"])
    return Options(**given)


def _build_args(pairs: list[str]) -> dict[str, str]:
    """As with Docker, a bare name takes its value from the environment, if that has one."""
    values = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not name:
            raise PinguardError("--build-arg needs a name", hint="write --build-arg NAME=VALUE")
        if equals or name in os.environ:
            values[name] = value if equals else os.environ[name]
    return values
