"""The minimal image of a distribution, on which every described target is built."""

import posixpath
from collections.abc import Mapping
from typing import Any

from packaging.version import Version

from pinguard.data import table
from pinguard.model.target import Described, Libc, Python, Target
from pinguard.targets.described.distros import Release, library_folder
from pinguard.targets.described.files import (
    DescribedFiles,
    add_libraries,
    add_links,
    put_libraries,
)
from pinguard.targets.described.remarks import doubt_unlisted, record
from pinguard.targets.linux import (
    DEFAULT_PATH,
    LIB64_FOLDERS,
    MUSL_FOLDERS,
    PLAIN_FOLDERS,
    multiarch_folders,
)
from pinguard.targets.os_packages.debian import add_base

NO_PYTHON = Python(Version("0"), "", ())
"""Stands in until the image's own Python, or the one that is asked for, has been added."""


def minimal_system(name: str, release: Release, arch: str, origin: str = "the tag") -> Target:
    family = "musl" if "musl" in release.facts else "glibc"
    installer = release.distro.installer if release.distro else None
    target = Target(
        name=name,
        exact=False,
        arch=arch,
        libc=Libc(family, Version(release.facts[family])),
        python=NO_PYTHON,
        files=DescribedFiles(),
        distro=release.distro,
        env={"PATH": DEFAULT_PATH},
        default_folders=_default_folders(family, installer, arch),
    )
    if release.distro:
        target = record(target, "distribution", release, origin)
    source = f"the catalogue, for {release}" if release.distro else "assumed"
    target = record(target, family, target.libc.version, source)
    target = _add_musl(target) if family == "musl" else _add_glibc(target, release.facts)
    shared = table("distros")["family"].get(installer, "").split()
    target = add_libraries(target, library_folder(target), shared + release.sonames("libraries"))
    if installer == "apt":
        return add_base(target, "minbase")
    return target if installer == "apk" else doubt_unlisted(target)


def glibc_parts(
    target: Target, facts: Mapping[str, Any], *, or_newer: bool
) -> dict[str, Described]:
    glibc = table("distros")["glibc"]
    newest = f"GLIBC_{facts.get('glibc-versions', facts['glibc'])}"
    lacks = frozenset(
        name
        for name, since in glibc["unnumbered"].items()
        if target.libc.version < Version(since) and not or_newer
    )
    names = [*glibc["libraries"].split(), posixpath.basename(glibc["loaders"][target.arch])]
    return dict.fromkeys(names, Described((newest,), lacks, or_newer))


def compiler_runtime(facts: Mapping[str, Any], *, or_newer: bool) -> dict[str, Described]:
    cxx = (f"GLIBCXX_{facts['glibcxx']}", f"CXXABI_{facts['cxxabi']}")
    return {
        "libstdc++.so.6": Described(cxx, or_newer=or_newer),
        "libgcc_s.so.1": Described((f"GCC_{facts['libgcc']}",), or_newer=or_newer),
    }


def _default_folders(family: str, installer: str | None, arch: str) -> tuple[str, ...]:
    if family == "musl":
        return MUSL_FOLDERS
    return multiarch_folders(arch) + PLAIN_FOLDERS if installer == "apt" else LIB64_FOLDERS


def _add_musl(target: Target) -> Target:
    names = [f"libc.musl-{target.arch}.so.1", f"ld-musl-{target.arch}.so.1"]
    return add_libraries(target, "/lib", names)


def _add_glibc(target: Target, facts: Mapping[str, Any]) -> Target:
    parts = glibc_parts(target, facts, or_newer=target.distro is None)
    loader_folder, loader = posixpath.split(table("distros")["glibc"]["loaders"][target.arch])
    runtime = compiler_runtime(facts, or_newer=facts.get("rolling", False))

    target = add_links(target, {"/lib": "/usr/lib", "/lib64": "/usr/lib64"})
    target = put_libraries(target, loader_folder, {loader: parts[loader]})
    target = put_libraries(target, library_folder(target), {**parts, **runtime})
    cxx = ", ".join(runtime["libstdc++.so.6"].newest)
    return record(target, "libstdc++", cxx, "the catalogue")
