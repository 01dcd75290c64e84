"""A wheel's tags against its libraries: the machine, the Python, the C library and its versions."""

import re
from collections.abc import Iterator
from posixpath import basename

from packaging.version import Version

from pinguard.data import table
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.verdict.audit.wheel import AuditedWheel, and_others
from pinguard.verdict.facts import Facts
from pinguard.verdict.gpu.builds import PackageLibraries
from pinguard.verdict.loading.symbols import newest_versions, split_version

_MACHINES = ("x86_64", "aarch64")
_MANYLINUX = re.compile(r"manylinux(?:_([0-9]+)_([0-9]+)|(1|2010|2014))_")
_LEGACY = {"1": "2.5", "2010": "2.12", "2014": "2.17"}  # PEP 600
_OLDEST_IN_USE = (2, 17)
"""A tag that promises an older glibc is wrong on no distribution of the catalogue."""
_MODULE_ABI = re.compile(r"\.cpython-(3[0-9]+[a-z]*)-")


def check(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    everything = PackageLibraries(wheel.distribution.libraries)
    if wheel.platform is None:
        if everything.modules:
            message = f"{and_others(everything.modules)} is for Linux, but the wheel is tagged any"
            yield _mistagged(wheel, Verdict.WARN, message, everything.modules[0])
        return
    libc, arch = wheel.platform
    if everything.libraries and not (
        wheel.links.modules if everything.modules else wheel.libraries
    ):
        path = (everything.modules or list(everything.libraries))[0]
        machine = everything.libraries[path].machine
        message = f"{basename(path)} is for {machine}, but the wheel is tagged {arch}"
        yield _mistagged(wheel, Verdict.FAIL, message, path)
    yield from _python(wheel)
    yield from _c_library(wheel, libc)
    if promises := sorted(filter(None, (_glibc_of(tag.platform) for tag in wheel.tags))):
        yield from _versions(wheel, *promises[0])
        yield from _executable_stack(wheel)


def can_judge(arch: str) -> bool:
    """The reader of ELF files knows no other machine."""
    return arch in _MACHINES


def _mistagged(wheel: AuditedWheel, severity: Verdict, message: str, path: str) -> Finding:
    hint = "build it for its tag, or correct the tag"
    return wheel.finding(Kind.BUILD_MISMATCH, severity, message, file=path, hint=hint)


def _python(wheel: AuditedWheel) -> Iterator[Finding]:
    """CPython imports no module that is named for another release."""
    abis = sorted({tag.abi for tag in wheel.tags if tag.abi != "none"})
    named = {path: _MODULE_ABI.search(basename(path)) for path in wheel.links.modules}
    built = {f"cp{found[1]}" if found else None for found in named.values()}
    if abis and built and None not in built and len(built) == 1 and built.isdisjoint(abis):
        message = f"{and_others(named)} is for {built.pop()}, but the wheel is tagged {abis[0]}"
        yield _mistagged(wheel, wheel.severity(named), message, next(iter(named)))


def _c_library(wheel: AuditedWheel, libc: str) -> Iterator[Finding]:
    """musl answers to glibc's soname, but glibc does not to musl's."""
    needs = {
        path: "musl" if any(n.startswith("libc.musl") for n in elf.needed) else "glibc"
        for path, elf in wheel.libraries.items()
        if any(name.startswith(("libc.musl", "libc.so.6")) for name in elf.needed)
    }
    if needs and libc not in needs.values():
        path, other = next(iter(needs.items()))
        message = f"{and_others(needs)} is linked against {other}, but the tag is for {libc}"
        severity = wheel.severity(needs) if other == "musl" else Verdict.WARN
        yield _mistagged(wheel, severity, message, path)


def _glibc_of(platform: str) -> tuple[Version, str] | None:
    if not (found := _MANYLINUX.match(platform)):
        return None
    return Version(_LEGACY.get(found[3]) or f"{found[1]}.{found[2]}"), platform


def _versions(wheel: AuditedWheel, glibc: Version, tag: str) -> Iterator[Finding]:
    newest = {"GLIBC": glibc, **_libstdcxx_beside(glibc)}

    def is_too_new(name: str) -> bool:
        family, number = _numbered(name)
        return family in newest and number > newest[family].release

    lacking = {
        path: names
        for path, elf in wheel.libraries.items()
        if (
            names := [
                need.name
                for need in elf.version_needs
                if not need.weak
                and need.library not in wheel.links.by_name
                and is_too_new(need.name)
            ]
        )
    }
    if not lacking:
        return
    # A newer libstdc++ can be installed, as conda does. A newer glibc cannot.
    grave = [path for path in lacking if any(map(_is_newer_glibc, lacking[path]))]
    severity = wheel.severity(grave)
    paths = [path for path in grave if wheel.severity([path]) is severity] or list(lacking)
    missing = sorted(newest_versions(name for path in paths for name in lacking[path]))
    paths.sort(key=lambda path: -len(set(missing).intersection(lacking[path])))
    families = dict.fromkeys(split_version(name)[0] for name in missing)
    limits = [f"{family}_{newest[family]}" for family in families if family in newest]
    yield wheel.finding(
        Kind.MISSING_VERSION,
        severity,
        f"{and_others(paths)} needs {', '.join(missing)}",
        file=paths[0],
        missing=tuple(missing),
        detail=f"the tag {tag} admits systems that end at {', '.join(limits) or f'glibc {glibc}'}",
        hint="build it in the manylinux image of that tag, or let auditwheel choose the tag",
    )


def _numbered(name: str) -> tuple[str, tuple[int, ...]]:
    since = table("distros")["glibc"]["unnumbered"].get(name)
    return split_version(f"GLIBC_{since}" if since else name)


def _is_newer_glibc(name: str) -> bool:
    family, number = _numbered(name)
    return family == "GLIBC" and number > _OLDEST_IN_USE


def _libstdcxx_beside(glibc: Version) -> dict[str, Version]:
    """The newest C++ library among the oldest known distributions that accept the tag."""
    releases = [r for distro in table("distros")["release"].values() for r in distro.values()]
    accepting = [r for r in releases if "glibcxx" in r and Version(r["glibc"]) >= glibc]
    oldest = min((Version(release["glibc"]) for release in accepting), default=None)
    first = [release for release in accepting if Version(release["glibc"]) == oldest]
    keys = ("glibcxx", "cxxabi") if first else ()
    return {key.upper(): max(Version(release[key]) for release in first) for key in keys}


def _executable_stack(wheel: AuditedWheel) -> Iterator[Finding]:
    if paths := [path for path, elf in wheel.libraries.items() if elf.executable_stack]:
        yield wheel.finding(
            Kind.EXECUTABLE_STACK,
            wheel.severity(paths),
            f"{and_others(paths)} asks for an executable stack",
            file=paths[0],
            detail="the tag admits glibc 2.41 and newer, which refuses to load that",
            hint="link it with -Wl,-z,noexecstack",
        )
