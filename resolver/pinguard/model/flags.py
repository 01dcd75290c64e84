"""The options that commands share, each declared once, under the name of its field in `Options`.

A row of `BUILD` or `TARGET` gives the flag, the configuration key and how the two are merged. A row
of `TARGET` also gives the bundle's flag. `Options` and `NamedTarget` repeat the names for the sake
of typing, and a test compares them with these tables.
"""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple


class Flag(NamedTuple):
    spelling: str
    """`-r --requirement FILE`. One without a metavar is a switch."""
    meaning: str
    kind: type = str
    """str, bool, float, Path (relative to the configuration, if given there), list or dict."""
    adds: bool = False
    """The flag's list is added to the configured one, and does not replace it."""

    @property
    def names(self) -> list[str]:
        return [word for word in self.spelling.split() if word.startswith("-")]

    @property
    def metavar(self) -> str | None:
        return next((word for word in self.spelling.split() if word not in self.names), None)

    @property
    def repeatable(self) -> bool:
        return self.kind in (list, dict)

    @property
    def help(self) -> str:
        return f"{self.meaning} Repeatable." if self.repeatable else self.meaning


BUILD = {
    "extras": Flag("--extra NAME", "An extra of the project or lock.", list, adds=True),
    "groups": Flag("--group NAME", "A dependency group of the project or lock.", list, adds=True),
    "build_args": Flag("--build-arg NAME=VALUE", "As for `docker build`.", dict),
    "stage": Flag("--stage NAME", "The Dockerfile stage to judge. Default: the last."),
    "context": Flag("--context DIR", "The build context of the Dockerfile.", Path),
}
PROJECT = {
    "requirement_files": Flag("-r --requirement FILE", "A requirements file, as in pip.", list),
    "constraint_files": Flag("-c --constraint FILE", "A constraints file, as in pip.", list),
    **BUILD,
    "config": Flag("--config FILE", "Default: pinguard.toml or pyproject.toml."),
    "targets": Flag("--target NAME", "Only this target of the configuration.", list),
}
TARGET = {
    "image": Flag("--image REF", "An image. Default: the Dockerfile's, else this system."),
    "root": Flag("--root DIR", "An unpacked root file system.", Path),
    "snapshot": Flag("--snapshot FILE", "A file that `pinguard snapshot` wrote.", Path),
    "python": Flag("--python VERSION|PATH", "The target's Python: 3.12, or an interpreter."),
    "arch": Flag("--arch ARCH", "x86_64 or aarch64."),
    "driver": Flag("--driver VERSION", "The NVIDIA driver it will run on: 570.133.20."),
    "gpus": Flag("--gpu GPU", "A GPU it will run on: sm_90, H100, gfx942.", list),
    "machines": Flag("--machine GPU@DRIVER", "A machine of a fleet: H100@570.133.20.", list),
    "machines_file": Flag("--machines FILE", "A fleet, as nvidia-smi lists it in CSV.", Path),
    "require": Flag(
        "--require CAPABILITY", "Fail without it: fp8 or gpu-aware-mpi.", list, adds=True
    ),
    "imports": Flag(
        "--import MODULE", "A module that must load, optional or not.", list, adds=True
    ),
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

CONFIGURABLE = TARGET | BUILD
"""Each is also a key of the configuration, with `-` for `_`."""
IMAGE_OPTIONS = ("image", "root", "snapshot")
"""Three ways to name the image. Only one may be given, and it replaces a configured one."""
_ONE_MACHINE = ("driver", "gpus")
_FLEET = ("machines", "machines_file")


def replaced_by(given: Collection[str]) -> set[str]:
    """The inherited options that no longer count, since `given` names the same in another way."""
    rivals = {IMAGE_OPTIONS: IMAGE_OPTIONS, _FLEET: _FLEET + _ONE_MACHINE, _ONE_MACHINE: _FLEET}
    return {name for way, names in rivals.items() if set(way) & set(given) for name in names}
