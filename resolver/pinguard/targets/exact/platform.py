"""The operating system in a tree: architecture, C library, distribution and loader set-up."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from packaging.version import Version

from pinguard.model.architecture import DOCKER_NAMES
from pinguard.model.elf import ElfKind, Unread
from pinguard.model.errors import PinguardError
from pinguard.model.target import Distro, Libc
from pinguard.targets.exact.ld_cache import InvalidCacheError, parse_ld_cache
from pinguard.targets.linux import (
    LIB64_FOLDERS,
    MUSL_FOLDERS,
    PLAIN_FOLDERS,
    multiarch_folders,
    parse_arch,
)
from pinguard.targets.tree.base import FileTree, join

LD_CACHE = "/etc/ld.so.cache"

_WHAT_A_ROOT_IS = "a root is the folder that holds an image's /etc, /lib and /usr"
_PROGRAMS = ("/bin/sh", "/usr/bin/env", "/usr/bin/python3", "/usr/local/bin/python3")
_INSTALLERS = {"/etc/apt": "apt", "/etc/apk": "apk", "/etc/dnf": "dnf", "/etc/yum.repos.d": "dnf"}
_GLIBC_VERSION = re.compile(r"GLIBC_([0-9]+\.[0-9]+)(\.[0-9]+)?")


@dataclass(frozen=True)
class Platform:
    arch: str
    libc: Libc
    libc_path: str
    distro: Distro | None
    ld_cache: Mapping[str, str]
    default_folders: tuple[str, ...]
    notes: tuple[str, ...] = ()


def read_platform(tree: FileTree, name: str, arch: str | None) -> Platform:
    arch = _architecture(tree, name, parse_arch(arch))
    musl = _musl(tree, arch)
    # Debian can have musl beside glibc, and Alpine a glibc shim beside musl.
    if musl and tree.is_folder("/etc/apk"):
        return musl
    if found := _glibc(tree, name, arch) or musl:
        return found
    message = f"{name} has no C library for {arch} that can be read"
    raise PinguardError(message, hint=_WHAT_A_ROOT_IS)


def _architecture(tree: FileTree, name: str, wanted: str | None) -> str:
    programs = (machine for path in _PROGRAMS if (machine := _machine(tree, path)))
    present = [arch for arch in DOCKER_NAMES if _has_libc(tree, arch)]
    found = next(programs, None) or (wanted if wanted in present else next(iter(present), None))
    if found is None:
        raise PinguardError(
            f"{name} is not a Linux root for x86_64 or aarch64: it has no C library",
            hint=_WHAT_A_ROOT_IS,
        )
    if found not in DOCKER_NAMES:
        raise PinguardError(f"{name} is built for {found}; only x86_64 and aarch64 are supported")
    if wanted and wanted != found:
        raise PinguardError(f"{name} is built for {found}, not {wanted}", hint="leave out --arch")
    return found


def _has_libc(tree: FileTree, arch: str) -> bool:
    paths = (join(folder, "libc.so.6") for folder in _glibc_folders(tree, arch))
    return any(_machine(tree, path) == arch for path in (*paths, _musl_loader(arch)))


def _machine(tree: FileTree, path: str) -> str | None:
    elf = tree.elf(path)
    return elf.machine if elf and elf.kind is not ElfKind.OTHER else None


def _glibc(tree: FileTree, name: str, arch: str) -> Platform | None:
    folders = _glibc_folders(tree, arch)
    cache, notes = _ld_cache(tree, name, arch)
    paths = [join(folder, "libc.so.6") for folder in folders] + [cache.get("libc.so.6", "/")]
    for path in paths:
        if _machine(tree, path) == arch and (version := _glibc_version(tree, path)):
            return Platform(
                arch, Libc("glibc", version), path, _distro(tree), cache, folders, notes
            )
    return None


def _glibc_version(tree: FileTree, path: str) -> Version | None:
    if release := tree.release(path):
        return Version(release)
    elf = tree.elf(path)
    matches = filter(None, map(_GLIBC_VERSION.fullmatch, elf.version_defs if elf else ()))
    return max((Version(match[1]) for match in matches), default=None)


def _glibc_folders(tree: FileTree, arch: str) -> tuple[str, ...]:
    """They are compiled into the loader, and follow from where the distribution keeps libc."""

    def holds_libc(folders: tuple[str, ...]) -> bool:
        return any(tree.file(join(folder, "libc.so.6")) for folder in folders)

    if holds_libc(multiarch_folders(arch)):
        return multiarch_folders(arch) + PLAIN_FOLDERS
    return LIB64_FOLDERS if holds_libc(LIB64_FOLDERS) else PLAIN_FOLDERS


def _ld_cache(tree: FileTree, name: str, arch: str) -> tuple[dict[str, str], tuple[str, ...]]:
    file = tree.file(LD_CACHE)
    if file is None:
        return {}, ()
    content = file.content
    if isinstance(content, Unread):
        raise PinguardError(f"{LD_CACHE} of {name} is needed, but {content.reason}")
    try:
        return parse_ld_cache(content, arch), ()
    except InvalidCacheError:
        return {}, (f"{LD_CACHE} is damaged, so the loader ignores it; run ldconfig",)


def _musl_loader(arch: str) -> str:
    return f"/lib/ld-musl-{arch}.so.1"


def _musl(tree: FileTree, arch: str) -> Platform | None:
    path = _musl_loader(arch)
    release = tree.release(path)
    if release is None:
        return None
    listed = tree.text(f"/etc/ld-musl-{arch}.path")
    search = listed if isinstance(listed, str) else ":".join(MUSL_FOLDERS)
    folders = tuple(filter(None, re.split(r"[:\n]", search)))
    return Platform(arch, Libc("musl", Version(release)), path, _distro(tree), {}, folders)


def _distro(tree: FileTree) -> Distro | None:
    lines = tree.lines("/etc/os-release") or tree.lines("/usr/lib/os-release")
    fields = {key: value.strip("\"' ") for key, _, value in (line.partition("=") for line in lines)}
    if "ID" not in fields:
        return None
    release = fields.get("VERSION_ID") or fields.get("VERSION_CODENAME", "")
    installer = next((tool for folder, tool in _INSTALLERS.items() if tree.is_folder(folder)), None)
    return Distro(fields["ID"], release, installer)
