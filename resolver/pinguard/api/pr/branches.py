"""The branch of each target. Its name stays the same when the base image's tag changes."""

import re
from collections import Counter
from pathlib import Path, PurePosixPath

from pinguard.api.jobs import Job, Plan
from pinguard.api.options import Options
from pinguard.forge.git import Checkout
from pinguard.forge.proposal import digest
from pinguard.model.config import Config

PREFIX = "pinguard/"

_LONGEST = 120


def branches(planned: Plan, options: Options, checkout: Checkout, *, by_file: bool) -> list[str]:
    """One for each job. `by_file`: the user has named the constraint file."""
    seen: Counter[str] = Counter()
    names = []
    for job in planned.jobs:
        parts: list[str | None]
        if by_file or _image_is_an_argument(job, options):
            parts = [str(PurePosixPath(checkout.place(job.output) or "pins").with_suffix(""))]
        else:
            parts = _identity(job, planned.config, checkout)
        name = re.sub(r"[^a-z0-9_]+", "-", "-".join(filter(None, parts)).lower()).strip("-")
        if not 0 < len(name) <= _LONGEST:
            name = f"{name[:_LONGEST]}-{digest(*parts)}".lstrip("-")
        seen[name] += 1
        names.append(PREFIX + (name if seen[name] == 1 else f"{name}.{seen[name]}"))
    return names


def target_name(job: Job, config: Config) -> str | None:
    """Its name in the configuration."""
    names = [target.name for target in config.targets]
    return next((n for n in names if f"{job.label} (".startswith(f"{n} (")), None)


def _image_is_an_argument(job: Job, options: Options) -> bool:
    """Runs that differ only in such an argument, as in a matrix, must not share a branch."""
    in_image = (value in (job.build.image or "") for value in options.build_args.values() if value)
    return bool(options.image or options.root or options.snapshot or any(in_image))


def _identity(job: Job, config: Config, checkout: Checkout) -> list[str | None]:
    sources = (Path(step.source.path) for step in job.build.steps if step.source)
    file = checkout.place(job.build.dockerfile or next(sources, config.path or Path()))
    if config.path and (name := target_name(job, config)):
        return [checkout.place(config.path.parent), name, None if name == job.label else file]
    arch = None if job.target.arch == "x86_64" else job.target.arch
    return [file, job.options.stage, arch]
