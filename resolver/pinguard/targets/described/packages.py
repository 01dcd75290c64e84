"""The Python packages that a described image comes with, and that pip would keep."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.data import table
from pinguard.model.artifact import Metadata
from pinguard.model.distribution import UNKNOWN_RELEASE, Distribution
from pinguard.model.target import Target
from pinguard.targets.described.files import files_of
from pinguard.targets.described.notes import add_note, record
from pinguard.targets.described.releases import as_of
from pinguard.targets.described.system import NO_PYTHON


def preinstall_torch(
    target: Target, torch: Version, backend: str, origin: str, *, brings: Iterable[str] = ()
) -> Target:
    """`backend` is `cuda` or `rocm`. `brings` are the sonames of its own dependencies."""
    facts = table("images")["torch"]
    offers = [*facts["libraries"].split(), *facts[backend].split(), *brings]
    target = preinstall(target, "torch", torch, offers=offers)
    for name, public in _companions(torch).items():
        version = Version(f"{public}+{torch.local}" if torch.local else public)
        target = preinstall(target, name, version)
    return record(target, "torch", torch, origin)


def preinstall_listed(
    target: Target, packages: Mapping[str, Mapping[str, str]], release: Version
) -> Target:
    """Each package has its major (0 if unknown, "" if absent) from each `release` of the image."""
    for name, majors in packages.items():
        if major := as_of(majors, release):
            target = preinstall(target, name, Version(f"{major}+{UNKNOWN_RELEASE}"))
    return target


def preinstall_like(target: Target, other: Target) -> Target:
    """Add those of `other`'s packages that it lacks."""
    present = {each.name for each in files_of(target).distributions}
    missing = [each for each in files_of(other).distributions if each.name not in present]
    if missing and target.python is NO_PYTHON:
        target = replace(target, python=other.python)
    for each in missing:
        target = preinstall(target, each.name, each.version, offers=each.offers)
    return target


def preinstall(
    target: Target, name: str, version: Version, *, offers: Iterable[str] = ()
) -> Target:
    location = target.python.site_packages[0]
    distribution = Distribution(
        key=f"{target.name}:{location}/{name}-{version}.dist-info",
        metadata=Metadata(canonicalize_name(name), version, _requirements(target, name)),
        location=location,
        unread="it comes with the image, and the catalogue only names it",
        offers=frozenset(offers),
    )
    files = files_of(target)
    files = replace(files, distributions=(*files.distributions, distribution))
    unlisted = "the catalogue knows only the main Python packages of this image"
    target = replace(target, files=files, python=replace(target.python, unlisted=unlisted))
    return add_note(target, unlisted)


def _requirements(target: Target, name: str) -> tuple[Requirement, ...]:
    """Only that on the torch which the image already has."""
    facts = table("image-packages")
    torch = next((e.version for e in files_of(target).distributions if e.name == "torch"), None)
    is_bound = name in facts["bound-extensions"].split()
    if not (torch and (is_bound or name in facts["extensions"].split())):
        return ()
    is_exact = is_bound and torch.local != UNKNOWN_RELEASE
    return (Requirement(f"torch=={torch.public}" if is_exact else "torch"),)


def _companions(torch: Version) -> dict[str, str]:
    facts = table("images")["torch"]
    if torch.local == UNKNOWN_RELEASE:
        return {"torchvision": "0"}
    found = {}
    if torch.major == facts["major"]:
        stage = "".join(map(str, torch.pre or ()))
        found["torchvision"] = f"0.{torch.minor + facts['vision-offset']}.{torch.micro}{stage}"
        # NGC's images, which have pre-releases of torch, leave torchaudio out.
        if not torch.is_prerelease and Version(torch.public) <= Version(facts["last-audio"]):
            found["torchaudio"] = torch.public
    return {**found, **facts["companions"].get(torch.public, {})}
