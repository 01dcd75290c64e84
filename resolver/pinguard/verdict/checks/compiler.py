"""A package that compiles C for its first GPU kernel, on an image with no compiler or Python.h.

The catalogue and a snapshot list libraries only, so each is told by a library that Debian installs
with it: libcc1 for gcc, libclang-cpp for clang, and libpython3.X.so for Python's headers.
"""

from collections.abc import Iterator

from pinguard.model.distribution import Distribution
from pinguard.model.finding import Finding, Kind
from pinguard.model.patterns import matches
from pinguard.model.remedy import AddOsPackages
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.linker import Linker, linker_for
from pinguard.verdict.loading.package_rules import is_for, severity_of
from pinguard.verdict.python.scope import asked_for
from pinguard.verdict.rules import Rule


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    target = environment.target
    known = target.distro and target.distro.installer == "apt"
    if not known or not (is_for("cuda", target) or is_for("rocm", target)):
        return
    if any(each.only is None for each in target.doubts):
        return
    for subject in environment.checked:
        for rule in environment.rules.of(subject.name):
            severity = severity_of(rule, environment) if rule.needs_compiler else None
            if severity is None or not _is_used(subject, rule, environment):
                continue
            if lacking := _lacking(linker_for(environment, facts)):
                names = " and no ".join(lacking)
                yield Finding(
                    Kind.BUILD_MISMATCH,
                    severity,
                    subject.name,
                    subject.version,
                    f"it compiles C code when it runs, and the image has no {names}",
                    missing=tuple(lacking),
                    detail=rule.reason,
                    summary=f"compiles C code, the image has no {names}",
                    remedies=(AddOsPackages("apt-get install -y", sum(lacking.values(), ())),),
                )


def _is_used(subject: Distribution, rule: Rule, environment: Environment) -> bool:
    users = [name for name, needs in environment.dependencies.items() if subject.name in needs]
    asked = subject.name in asked_for(environment)
    return asked or any(not matches(name, rule.optional_for) for name in users)


def _lacking(linker: Linker) -> dict[str, tuple[str, ...]]:
    """What is not there, with the packages that bring it."""
    target, find = linker.environment.target, linker.loader.find
    lacking: dict[str, tuple[str, ...]] = {}
    folders = target.env.get("PATH", "/usr/bin").split(":") if target.exact else []
    programs = {name for folder in folders for name in target.files.names(folder)}
    has_compiler = (
        target.env.get("CC")
        or programs & {"gcc", "clang"}
        or find("libcc1.so.0")
        or find("libclang-cpp.so.0")  # Where its number is not known, any number finds it.
        or any(name.startswith("libclang-cpp") for name in target.ld_cache)
    )
    if not has_compiler:
        lacking["gcc"] = ("gcc", "libc6-dev")
    python = target.python
    name = f"python{python.minor}"
    # Only the distribution's own Python comes without its headers.
    if python.executable:
        has_headers = not python.executable.startswith("/usr/bin/")
    else:
        has_headers = bool(find(f"lib{name}.so.1.0"))
    if not has_headers and not find(f"lib{name}.so"):
        lacking["Python.h"] = (f"{name}-dev",)
    return lacking
