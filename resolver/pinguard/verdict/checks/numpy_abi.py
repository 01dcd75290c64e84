"""An extension that was compiled against NumPy 1, under NumPy 2."""

import re
from collections.abc import Iterator
from datetime import date

from packaging.utils import NormalizedName

from pinguard.data import table
from pinguard.facts.table import NUMPY_ABI
from pinguard.model.distribution import Distribution
from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, FixKind, Kind, Verdict, not_checked
from pinguard.model.numpy_abi import NumpyAbi, is_python_glue
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.layout import Library, Role, role_of
from pinguard.verdict.loading.linker import linker_for
from pinguard.verdict.loading.package import essential_files
from pinguard.verdict.python.result import ImportWalk, describe_chain, is_caught
from pinguard.verdict.python.walk import walk

NUMPY = NormalizedName("numpy")
MAX_FILES = 24
"""Of one package. Its files are compiled against one NumPy, so the first that uses it tells."""

_AT_ONCE = 3
_LOADER_FILES = 3
_FLOOR = re.compile(r"(>=?|[~=]=)([2-9]|[1-9][0-9]+)\b.*")


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    numpy = environment.distributions.get(NUMPY)
    if numpy is None or numpy.version.major < 2:
        return
    for subject in environment.checked:
        if subject.libraries and subject != numpy and _may_be_old(subject, environment):
            yield from _check_package(subject, numpy, environment, facts)


def _may_be_old(subject: Distribution, environment: Environment) -> bool:
    """The strings can lie tens of megabytes into a file, so few wheels are worth reading."""
    uploaded = subject.artifact.uploaded if subject.artifact else None
    until: date = table("rules")["numpy-1-wheels-until"]
    if uploaded and uploaded.date() > until:
        return False
    edges = environment.requirements.get(subject.name, ())
    bounds = (s for e in edges if e.name == NUMPY for s in e.requirement.specifier)
    return not any(_FLOOR.fullmatch(str(each)) for each in bounds)


def _check_package(
    subject: Distribution, numpy: Distribution, environment: Environment, facts: Facts
) -> Iterator[Finding]:
    libraries = linker_for(environment, facts).layout.of(subject.name)
    roles = {f: role_of(f, environment.target) for f in libraries if f.owner == subject}
    modules = [file for file in roles if roles[file] is Role.MODULE]
    files = [file for file in roles if roles[file] is Role.LIBRARY and is_python_glue(file.name)]
    files += modules if NUMPY in environment.reach(subject.name) else ()
    result = walk(environment, facts)
    own = [each for each in result.modules.values() if each.distribution == subject.name]
    reached = {each.path: each.name for each in own if not is_caught("ImportError", each.catches)}
    needed = {*reached, *(essential_files(environment, facts, subject) if reached else ())}
    # Where an import runs next to no Python, the only module is the point of the package.
    if len(modules) == 1 and 0 < len(own) == len(reached) <= _LOADER_FILES:
        needed.add(modules[0].member)
    files.sort(key=lambda file: (file.member not in needed, file in modules, len(file.member)))
    found = _first_with_numpy(subject, files[:MAX_FILES], facts)
    if found is None:
        return
    file, abi = found
    if isinstance(abi, Unread):
        message = f"the NumPy for which {file.name} was built could not be checked"
        yield not_checked(message, subject.name, subject.version, detail=abi.reason)
    elif abi is not NumpyAbi.TWO:
        fails = abi is NumpyAbi.ONE and file.member in needed
        yield Finding(
            Kind.ABI_MISMATCH,
            Verdict.FAIL if fails else Verdict.WARN,
            subject.name,
            subject.version,
            f"{file.name} was built for NumPy 1, and numpy is {numpy.version}",
            file=file.member,
            missing=(NUMPY,),
            detail=_effect(result, reached.get(file.member), fails, file in modules, abi),
            hint=None if fails else "use numpy<2, or a release that was built for NumPy 2",
            summary="was built for NumPy 1",
            mend=FixKind.PARTNER,
            partner=NUMPY,
        )


def _first_with_numpy(
    subject: Distribution, files: list[Library], facts: Facts
) -> tuple[Library, NumpyAbi | Unread] | None:
    """One that fails only on use, or was not read, is the answer if no other file tells."""
    weak: tuple[Library, NumpyAbi | Unread] | None = None
    batches = [files[:1], *(files[n : n + _AT_ONCE] for n in range(1, len(files), _AT_ONCE))]
    for batch in batches:
        for file, abi in [(each, facts.get(NUMPY_ABI, subject, each.member)) for each in batch]:
            if abi is None:
                return None
            if abi in (NumpyAbi.ONE, NumpyAbi.TWO):
                return file, abi
            if abi is not NumpyAbi.NONE:
                weak = weak or (file, abi)
    return weak


def _effect(
    result: ImportWalk, name: str | None, fails: bool, is_module: bool, abi: NumpyAbi
) -> str:
    if fails:
        chain = result.chain(name) if name else None
        return describe_chain(chain) if chain else "the package cannot be imported without it"
    if abi is NumpyAbi.ONE_ON_USE:
        return "it imports, but its pybind11 may misread the arrays of NumPy 2"
    if is_module:
        return "whatever imports that module fails"
    return "the package imports, but cannot exchange arrays with NumPy 2"
