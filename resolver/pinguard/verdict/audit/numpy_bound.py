"""A wheel that admits NumPy 2, and was compiled against NumPy 1."""

from collections.abc import Iterator
from posixpath import basename

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from pinguard.facts.table import NUMPY_ABI
from pinguard.model.elf import Unread
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.numpy_abi import NumpyAbi, is_python_glue
from pinguard.verdict.audit.wheel import AuditedWheel, admits
from pinguard.verdict.checks.numpy_abi import NUMPY
from pinguard.verdict.facts import Facts

_FIRST_PYTHON = 9
"""NumPy 2 has no release for an older one."""


def check(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    required = _bounds(wheel, extras=False)
    bounds = required or _bounds(wheel, extras=True)
    loose = next((each for each in bounds if admits(each, 2)), None)
    if loose is None:
        return
    paths = [*wheel.links.modules, *filter(is_python_glue, wheel.libraries)]
    read = {path: facts.get(NUMPY_ABI, wheel.distribution, path) for path in paths}
    for path, abi in read.items():
        if isinstance(abi, Unread):
            message = f"the NumPy for which {basename(path)} was built could not be checked"
            yield wheel.finding(Kind.NOT_CHECKED, Verdict.UNCHECKED, message, detail=abi.reason)
    refusing = [path for path in paths if read[path] is NumpyAbi.ONE]
    if old := refusing or [path for path in paths if read[path] is NumpyAbi.ONE_ON_USE]:
        imported = set(refusing) & {*wheel.links.modules, *wheel.essential}
        yield wheel.finding(
            Kind.ABI_MISMATCH,
            wheel.severity(imported) if required else Verdict.WARN,
            f"{basename(old[0])} was built for NumPy 1",
            file=old[0],
            missing=(NUMPY,),
            detail=f"its requirement numpy{loose} admits NumPy 2",
            hint="build it with NumPy 2 (and pybind11 2.12 or newer), or require numpy<2",
        )


def _bounds(wheel: AuditedWheel, *, extras: bool) -> list[SpecifierSet]:
    """For each Python on which it requires NumPy, all of its bounds together."""
    found = []
    for minor in (each for each in wheel.pythons if each >= _FIRST_PYTHON):
        requirements = wheel.requirements(minor, extras=extras)
        if bounds := [str(r.specifier) for r in requirements if canonicalize_name(r.name) == NUMPY]:
            found.append(SpecifierSet(",".join(bounds)))
    return found
