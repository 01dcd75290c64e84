"""Solve a build's conda environment for its target."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pinguard.api.options import Options
from pinguard.api.settings import exclude_newer
from pinguard.api.target import find_target
from pinguard.model.build import Build, UncheckedStep
from pinguard.model.config import Config

if TYPE_CHECKING:
    from pinguard.net.client import Client


def with_conda(build: Build, options: Options, config: Config, client: "Client | None") -> Build:
    if build.conda is None or client is None:
        return build
    if not build.steps:
        reason = "conda installs all its packages, and only wheels are judged"
        return replace(
            build, gaps=(*build.gaps, UncheckedStep(reason, build.conda.steps[0].source))
        )
    from pinguard.conda.environment import with_packages  # Few builds need its libraries.

    target = find_target(options, config, build, client, assume=True)
    return with_packages(build, target, client, exclude_newer(options.exclude_newer))
