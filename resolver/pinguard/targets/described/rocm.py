"""Put ROCm on a target, where AMD's packages put it."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.version import Version

from pinguard.data import table
from pinguard.model.sonames import stem
from pinguard.model.target import Described, Target
from pinguard.targets.described.files import add_libraries, add_links, add_unsure, put_libraries
from pinguard.targets.described.notes import mark_incomplete, record
from pinguard.targets.described.releases import as_of, minor_of, require_major, with_members

_RUNTIME = "rocm-hip-runtime"


def is_rocm_package(name: str) -> bool:
    facts = table("rocm-libraries")
    return name in facts["packages"] or name in facts["groups"]


def rocm_sonames(rocm: Version, packages: Iterable[str]) -> dict[str, str]:
    """Each soname with its package. One whose number is not known ends in `?`."""
    facts = table("rocm-libraries")
    require_major("ROCm", rocm, facts["majors"])
    return {
        f"{name}.so.{number}": package
        for package in sorted(with_members([*packages, _RUNTIME], facts["groups"]))
        for name, numbers in facts["packages"].get(package, {}).items()
        if (number := as_of(numbers, rocm))
    }


def install_rocm(target: Target, rocm: Version, packages: Iterable[str], origin: str) -> Target:
    sonames = rocm_sonames(rocm, packages)
    if rocm >= Version(table("rocm-libraries")["new-layout"]):
        folder = f"/opt/rocm/core-{minor_of(rocm)}/lib"
        links = {"/opt/rocm/lib": folder}
    else:
        home = f"/opt/rocm-{rocm.major}.{rocm.minor}.{rocm.micro}"
        folder, links = f"{home}/lib", {"/opt/rocm": home}
    known = [name for name in sonames if not name.endswith("?")]
    if target.rocm is None:
        hip = {name: _hip_versions(rocm) for name in known if name.startswith("libamdhip64.")}
        target = put_libraries(add_links(target, links), hip, folder)
        target = record(replace(target, rocm=rocm), "ROCm", rocm, origin)
    bare = [f"{stem(name)}.so" for name in sonames]
    target = add_libraries(target, known + bare, folder)
    unsure = [name.replace("?", "0") for name in sonames if name.endswith("?")]
    return mark_incomplete(add_unsure(target, unsure, f"its number in ROCm {rocm} is not known"))


def _hip_versions(rocm: Version) -> Described:
    steps = table("rocm-libraries")["hip"]
    hip = as_of(steps, rocm)
    if hip is None:
        return Described((f"hip_{minor_of(rocm)}",))
    return Described((f"hip_{hip}",), or_newer=str(minor_of(rocm)) not in steps)
