"""An install that replaces a build which the image's maker compiled."""

import re
from collections.abc import Iterator

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts

# The local versions of PyTorch's own indexes; any other is an image maker's build.
_UPSTREAM_BUILD = re.compile(r"cpu|cu[0-9]+")


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    for old in environment.replaced:
        new = environment.distributions.get(old.name)
        build = old.version.local
        if new and old.name in environment.subjects and build and not _UPSTREAM_BUILD.match(build):
            yield Finding(
                Kind.BUILD_MISMATCH,
                Verdict.WARN,
                new.name,
                new.version,
                f"it replaces the image's own build, {old.name} {old.version}",
                detail="the image's other packages were compiled against that one",
                hint=f"loosen or drop the requirement on {old.name}, so that the image's is kept",
                summary=f"replaces the image's own {old.name}",
            )
