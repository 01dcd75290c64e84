"""The minimal image of a distribution, on which every described target is built."""

import posixpath
from collections.abc import Mapping
from typing import Any

from packaging.version import Version

from pinguard.data import table
from pinguard.model.target import Described, Libc, Python, Target
from pinguard.targets import linux
from pinguard.targets.described.distros import DistroRelease
from pinguard.targets.described.files import DescribedFiles, add_libraries, add_links, put_libraries
from pinguard.targets.described.notes import mark_incomplete, record
from pinguard.targets.os_packages.debian import add_base

NO_PYTHON = Python(Version("0"), "", ())
"""A placeholder until the image's own Python, or the one that is asked for, is added."""


def minimal_system(name: str, release: DistroRelease, arch: str, origin: str = "the tag") -> Target:
    family = "musl" if "musl" in release.facts else "glibc"
    installer = release.distro.installer if release.distro else None
    on_debian = linux.multiarch_folders(arch) + linux.PLAIN_FOLDERS
    glibc_folders = on_debian if installer == "apt" else linux.LIB64_FOLDERS
    target = Target(
        name=name,
        exact=False,
        arch=arch,
        libc=Libc(family, Version(release.facts[family])),
        python=NO_PYTHON,
        files=DescribedFiles(),
        distro=release.distro,
        env={"PATH": linux.DEFAULT_PATH},
        default_folders=linux.MUSL_FOLDERS if family == "musl" else glibc_folders,
    )
    if release.distro:
        target = record(target, "distribution", release, origin)
    source = f"the catalogue, for {release}" if release.distro else "assumed"
    target = record(target, family, target.libc.version, source)
    if family == "musl":
        target = add_libraries(target, [f"libc.musl-{arch}.so.1", f"ld-musl-{arch}.so.1"], "/lib")
    else:
        target = _add_glibc(target, release.facts)
    shared = table("distros")["family"].get(installer, "").split()
    target = add_libraries(target, shared + release.sonames("libraries"))
    if installer == "apt":
        return add_base(target, "minbase")
    return target if installer == "apk" else mark_incomplete(target)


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


def _add_glibc(target: Target, facts: Mapping[str, Any]) -> Target:
    parts = glibc_parts(target, facts, or_newer=target.distro is None)
    loader_folder, loader = posixpath.split(table("distros")["glibc"]["loaders"][target.arch])
    runtime = compiler_runtime(facts, or_newer=facts.get("rolling", False))

    target = add_links(target, {"/lib": "/usr/lib", "/lib64": "/usr/lib64"})
    target = put_libraries(target, {loader: parts[loader]}, loader_folder)
    target = put_libraries(target, {**parts, **runtime})
    cxx = ", ".join(runtime["libstdc++.so.6"].newest)
    return record(target, "libstdc++", cxx, "the catalogue")
