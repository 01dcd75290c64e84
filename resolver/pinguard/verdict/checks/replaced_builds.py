"""An install that replaces a build which the image's other packages were compiled against."""

import re
from collections.abc import Iterator
from posixpath import basename

from packaging.utils import NormalizedName, canonicalize_name

from pinguard.model.distribution import UNKNOWN_RELEASE, Distribution
from pinguard.model.elf import Elf
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.text import listed
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts

# The local versions of PyTorch's own indexes; any other is an image maker's build.
_UPSTREAM_BUILD = re.compile(rf"cpu|cu[0-9]+|{UNKNOWN_RELEASE}")


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    # A build that is known only from a table has no file either, but a step installs it.
    every = environment.distributions.values()
    kept = [e for e in every if e.artifact is None and e.name not in environment.installed_by]
    for old in environment.replaced:
        new = environment.distributions.get(old.name)
        if new is None or old.name not in environment.subjects:
            continue
        build = old.version.local
        moved = new.version.public != old.version.public
        built = [each for each in kept if moved and _is_built_against(each, old)]
        users = sorted(each.name for each in built)
        if not users and (not build or _UPSTREAM_BUILD.match(build)):
            continue
        unknown = build == UNKNOWN_RELEASE
        # The ABI changes with each minor. Files that can be read are judged by their symbols.
        breaks = not unknown and new.version.release[:2] != old.version.release[:2]
        broken = [each.name for each in built if breaks and each.unread]
        needed = next((name for name in broken if _is_needed(name, environment)), None)
        others = listed(users) if users else "other packages"
        verb = "was" if len(users) == 1 else "were"
        yield Finding(
            Kind.BUILD_MISMATCH,
            Verdict.FAIL if needed else Verdict.WARN,
            new.name,
            new.version,
            f"it may replace the image's own {old.name}, whose release is not known"
            if unknown
            else f"it replaces the image's own build, {old.name} {old.version}",
            detail=f"the image's {others} {verb} compiled against that one"
            + (f", and the build asks for {needed}" if needed else ""),
            hint=f"loosen or drop the requirement on {old.name}, so that the image's is kept"
            + (f"; or reinstall {others} for the new one" if users else ""),
            summary=f"replaces the image's own {old.name}",
            partner=needed,
        )


def _is_needed(name: NormalizedName, environment: Environment) -> bool:
    return any(name in environment.reach(each) for each in environment.requested)


def _is_built_against(user: Distribution, old: Distribution) -> bool:
    if user.unread:
        required = (canonicalize_name(each.name) for each in user.metadata.requires)
        return bool(old.offers) and old.name in required
    offered = set(map(basename, old.libraries)) - set(map(basename, user.libraries))
    needed = (elf.needed for elf in user.libraries.values() if isinstance(elf, Elf))
    # A numbered soname is a promise that later releases keep.
    return any(name in offered and name.endswith(".so") for names in needed for name in names)
