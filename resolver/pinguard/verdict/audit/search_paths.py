"""A search path or a NEEDED entry that points at the build machine."""

import posixpath
from collections.abc import Iterator

from pinguard.data import table
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.patterns import matches
from pinguard.verdict.audit.wheel import AuditedWheel, and_others
from pinguard.verdict.facts import Facts


def check(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    libraries = wheel.libraries.items()
    needed = {path: _on_build_machine(elf.needed) for path, elf in libraries}
    if paths := [path for path in needed if needed[path]]:
        yield wheel.finding(
            Kind.MISSING_LIBRARY,
            wheel.severity(paths),
            f"{and_others(paths)} needs {', '.join(needed[paths[0]])}",
            file=paths[0],
            missing=needed[paths[0]],
            detail="that is a path on the build machine",
            hint="give that library a soname and link again, or use patchelf --replace-needed",
        )
    searched = {path: _on_build_machine(elf.runpath or elf.rpath) for path, elf in libraries}
    if paths := [path for path in searched if searched[path]]:
        folders = tuple(dict.fromkeys(folder for path in paths for folder in searched[path]))
        # Never a failure: Python code may load the libraries first, by path.
        yield wheel.finding(
            Kind.BUILD_MISMATCH,
            Verdict.WARN,
            f"{and_others(paths)} looks for libraries in {', '.join(folders)}",
            file=paths[0],
            missing=folders,
            detail="that is on the build machine, where it can hide a library that users lack",
            hint="keep only entries that start with $ORIGIN, as with patchelf --set-rpath",
        )


def _on_build_machine(entries: tuple[str, ...]) -> tuple[str, ...]:
    system, build = (tuple(table("audit")[key]) for key in ("system-folders", "build-folders"))
    absolute = {each: f"{posixpath.normpath(each)}/" for each in entries if each.startswith("/")}
    return tuple(e for e, p in absolute.items() if matches(p, build) or not matches(p, system))
