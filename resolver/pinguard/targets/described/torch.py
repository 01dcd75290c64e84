"""The torch that an image comes with, and the packages that are built against it."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from pinguard.data import table
from pinguard.model.artifact import Metadata
from pinguard.model.distribution import Distribution
from pinguard.model.target import Target
from pinguard.targets.described.files import files_of
from pinguard.targets.described.notes import add_note, record


def preinstall_torch(
    target: Target, torch: Version, backend: str, origin: str, *, brings: Iterable[str] = ()
) -> Target:
    """`backend` is `cuda` or `rocm`. `brings` are the sonames of its own dependencies."""
    facts = table("images")["torch"]
    offers = [*facts["libraries"].split(), *facts[backend].split(), *brings]
    own = [_distribution(target, "torch", torch, offers)]
    for name, public in _companions(torch).items():
        version = Version(f"{public}+{torch.local}" if torch.local else public)
        own.append(_distribution(target, name, version, ()))
    files = files_of(target)
    target = replace(target, files=replace(files, distributions=(*files.distributions, *own)))
    note = "of the image's own Python packages only torch and its companions are known"
    return record(add_note(target, note), "torch", torch, origin)


def _companions(torch: Version) -> dict[str, str]:
    facts = table("images")["torch"]
    found = {}
    if torch.major == facts["major"]:
        stage = "".join(map(str, torch.pre or ()))
        found["torchvision"] = f"0.{torch.minor + facts['vision-offset']}.{torch.micro}{stage}"
        # NGC's images, which have pre-releases of torch, leave torchaudio out.
        if not torch.is_prerelease and Version(torch.public) <= Version(facts["last-audio"]):
            found["torchaudio"] = torch.public
    return {**found, **facts["companions"].get(torch.public, {})}


def _distribution(
    target: Target, name: str, version: Version, offers: Iterable[str]
) -> Distribution:
    location = target.python.site_packages[0]
    return Distribution(
        key=f"{target.name}:{location}/{name}-{version}.dist-info",
        metadata=Metadata(canonicalize_name(name), version),
        location=location,
        unread="it comes with the image, and the catalogue only names it",
        offers=frozenset(offers),
    )
