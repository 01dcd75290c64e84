"""Code that protoc generated, under a protobuf runtime that refuses it."""

from collections.abc import Iterator

from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.facts.protobuf import IMPLEMENTATION, NO_CHECK, OWN_DESCRIPTORS
from pinguard.facts.table import MODULE_PATHS, PROTOBUF_CODE, PROTOBUF_SWITCH
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, FixKind, Kind, Verdict, not_checked
from pinguard.model.module import with_parents
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.python.result import ImportWalk, ReachedModule, describe_chain, is_caught
from pinguard.verdict.python.walk import walk

PROTOBUF = NormalizedName("protobuf")
MAX_FILES = 4
"""Of one package: the first and the last that are imported. Most come from one protoc."""

_GENERATED = "_pb2.py"


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    runtime = environment.distributions.get(PROTOBUF)
    if runtime is None:
        return
    result = walk(environment, facts)
    reached: dict[str, list[ReachedModule]] = {}
    for module in result.modules.values():
        # The refusal is a TypeError or a class of its own, which `except ImportError` lets pass.
        if not is_caught("TypeError", module.catches):
            reached.setdefault(module.distribution, []).append(module)
    for subject in environment.checked:
        if subject != runtime and (modules := reached.get(subject.name)):
            yield from _check_package(subject, modules, runtime, environment, facts)


def _check_package(
    subject: Distribution,
    modules: list[ReachedModule],
    runtime: Distribution,
    environment: Environment,
    facts: Facts,
) -> Iterator[Finding]:
    result = walk(environment, facts)
    names = {each.path: each.name for each in modules if each.path.endswith(_GENERATED)}
    paths = list(names) or _stubs(subject, modules, environment, facts)
    paths = list(dict.fromkeys([*paths[: MAX_FILES // 2], *paths[-MAX_FILES // 2 :]]))
    needs: dict[str, object] = {path: facts.get(PROTOBUF_CODE, subject, path) for path in paths}
    for path, need in needs.items():
        if isinstance(need, Unread):
            message = f"the protobuf that {path} needs could not be checked"
            yield not_checked(message, subject.name, subject.version, detail=need.reason)
            return
    refused = {p: why for p, need in needs.items() if (why := _refusal(need, runtime, environment))}
    # Of modules that were not reached, the package may choose one that suits the runtime.
    if not refused or (not names and len(refused) < len(needs)):
        return
    path, why = next(iter(refused.items()))
    if any(each.chain[-1].path == path for each in result.unmet):
        return  # The runtime lacks a module that it imports, which is reported as that.
    if path in names and _sets_a_switch(result, names[path], environment, facts):
        return
    chain = result.chain(names[path]) if names else None
    yield Finding(
        Kind.ABI_MISMATCH,
        Verdict.FAIL,
        subject.name,
        subject.version,
        f"{path} was generated {why}, and protobuf {runtime.version} refuses it",
        file=path,
        missing=(PROTOBUF,),
        detail=describe_chain(chain) if chain else None,
        summary=f"was generated {why}",
        mend=FixKind.PARTNER,
        partner=PROTOBUF,
    )


def _stubs(
    subject: Distribution, modules: list[ReachedModule], environment: Environment, facts: Facts
) -> list[str]:
    """The generated modules of a package that is mostly those, and whose import runs none."""
    if len(modules) > 1 or subject.name not in environment.requested or environment.imports:
        return []
    listing = facts.get(MODULE_PATHS, subject)
    paths = listing if isinstance(listing, tuple) else ()
    code = [path for path in paths if path.endswith(".py") and not path.endswith("/__init__.py")]
    generated = [path for path in code if "_pb2" in path]
    return [p for p in generated if p.endswith(_GENERATED) and 2 * len(generated) >= len(code)]


def _refusal(need: object, runtime: Distribution, environment: Environment) -> str | None:
    env = environment.target.env
    if need == OWN_DESCRIPTORS:
        # The runtime's pure Python implementation still accepts them.
        is_compiled = runtime.libraries and env.get(IMPLEMENTATION) != "python"
        return "by a protoc before 3.19" if runtime.version.major >= 4 and is_compiled else None
    if isinstance(need, str) and runtime.version.release < Version(need).release:
        return None if env.get(NO_CHECK, "").lower() == "true" else f"for protobuf {need}"
    return None


def _sets_a_switch(result: ImportWalk, name: str, environment: Environment, facts: Facts) -> bool:
    """Some packages set the variable themselves, on the way to the module."""
    importers = [place.module for place in result.chain(name)]
    names = {parent for each in (*importers, name) for parent in with_parents(each)} - {name}
    modules = (result.modules[each] for each in sorted(names & result.modules.keys()))
    files = ((environment.distributions[m.distribution], m.path) for m in modules if m.path)
    return True in [facts.get(PROTOBUF_SWITCH, *file) for file in files]
