"""What PyTorch's own indexes hold, from a shipped table, for when they cannot be asked."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.tags import Tag, parse_tag
from packaging.utils import NormalizedName
from packaging.version import Version

from pinguard.data import table
from pinguard.model.artifact import Metadata
from pinguard.model.distribution import Distribution
from pinguard.model.patterns import matches


@dataclass(frozen=True)
class TorchBuild:
    """One release of torch or a companion, as one index has it for x86_64."""

    name: NormalizedName
    version: Version
    """`2.5.1+cu124`. The local version names the index."""
    released: datetime
    wheel_tags: str
    requires: tuple[str, ...]
    """Without the GPU vendors' wheels, whose libraries are in `sonames`."""
    sonames: str
    architectures: tuple[str, ...]
    """`sm_90`, `compute_120`. Empty where no source states them."""

    @property
    def tags(self) -> frozenset[Tag]:
        return frozenset().union(*map(parse_tag, self.wheel_tags.split()))

    def distribution(self, unread: str) -> Distribution:
        metadata = Metadata(self.name, self.version, tuple(map(Requirement, self.requires)))
        offers = frozenset(self.sonames.split())
        return Distribution(f"{self.name}=={self.version}", metadata, unread=unread, offers=offers)


class TorchIndex(NamedTuple):
    label: str | None
    """`cu124`; None for a page that lists the builds of every label."""
    stable: bool
    """Nightly and test indexes are in no table."""


def torch_index(url: str) -> TorchIndex | None:
    match = re.search(table("torch-indexes")["url"], url)
    if match is None or not may_hold_torch(url):
        return None
    return TorchIndex(match["label"], stable=not match["channel"])


def may_hold_torch(url: str) -> bool:
    return not url.partition("://")[2].startswith(tuple(table("torch-indexes")["without-torch"]))


def is_torch_family(name: str) -> bool:
    return matches(name, tuple(table("torch-indexes")["own"]))


@cache
def torch_builds(name: NormalizedName) -> tuple[TorchBuild, ...]:
    """Newest first."""
    if not is_torch_family(name):
        return ()
    facts, builds = table("torch-builds"), []
    for release, row in facts["releases"].get(name, {}).items():
        for label, architectures in row["builds"].items():
            # Only torch's own rows have `beside-cuda`: its companions bring no library.
            sonames = facts["libraries"][label] if "beside-cuda" in row else ""
            sonames += f" {row.get('beside-cuda', '')}" if label.startswith("cu") else ""
            # Triton compiles for NVIDIA's GPUs, so only the CUDA builds ask for it.
            requires = (r for r in row["requires"] if label.startswith("cu") or "triton" not in r)
            build = TorchBuild(
                name,
                Version(f"{release}+{label}"),
                row["released"],
                row["tags"],
                tuple(requires),
                sonames,
                tuple(architectures.split()),
            )
            builds.append(build)
    return tuple(sorted(builds, key=lambda build: build.version, reverse=True))


def torch_build(name: NormalizedName, version: Version) -> TorchBuild | None:
    builds = torch_builds(name) if version.local else ()
    return next((build for build in builds if build.version == version), None)


def lacks_release(label: str, name: NormalizedName, version: Version) -> bool:
    """Whether the index began after this release, or had been given up before it."""
    builds = torch_builds(name)
    own = [build.version for build in builds if build.version.local == label]
    if not own:
        return False
    later = (build.version for build in builds if build.version.release > own[0].release)
    given_up = any(str(each.local)[:2] == label[:2] for each in later)
    return version.release < own[-1].release or (given_up and version.release > own[0].release)
