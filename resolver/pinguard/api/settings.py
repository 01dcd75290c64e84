"""Merge the options of a call with those of the configuration."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from pinguard.api.options import Options
from pinguard.model.build import Indexes, RequirementLine, Step
from pinguard.model.config import Config, NamedTarget
from pinguard.model.errors import PinguardError
from pinguard.model.flags import CONFIGURABLE, IMAGE_OPTIONS, replaced_by
from pinguard.model.text import suggest
from pinguard.project.config.location import load_config
from pinguard.project.options import cutoff
from pinguard.project.reading import is_locked


def find_config(inputs: Sequence[str], options: Options) -> Config:
    """The configuration beside the first input, or else the one in the working folder."""
    for given in inputs[:1] if options.config is None else ():
        folder = given if os.path.isdir(given) else os.path.dirname(given)
        if os.path.exists(given) and folder and (config := load_config(Path(folder))).path:
            return config
    return load_config(Path(), options.config)


def chosen_targets(config: Config, names: Sequence[str]) -> list[NamedTarget]:
    known = {target.name: target for target in config.targets}
    for name in names:
        if name not in known:
            listing = f"it has {', '.join(known)}" if known else "`pinguard init` writes one"
            message = f"the configuration has no target named {name}"
            raise PinguardError(message, hint=suggest(name, known) or listing)
    return [known[name] for name in dict.fromkeys(names or known)]


def over(options: Options, named: NamedTarget) -> Options:
    """`options`, with the configured values filled in or added."""
    flags = [f"--{name}" for name in IMAGE_OPTIONS if getattr(options, name) is not None]
    if len(flags) > 1:
        raise PinguardError(f"{' and '.join(flags)} each name a target", hint="give one of them")
    replaced = replaced_by([name for name in CONFIGURABLE if getattr(options, name)])
    merged: dict[str, Any] = {}
    for name, flag in CONFIGURABLE.items():
        given, configured = getattr(options, name), getattr(named, name)
        if flag.kind is dict:
            merged[name] = {**configured, **given}
        elif flag.adds:
            merged[name] = (*configured, *given)
        elif name not in replaced:
            merged[name] = given or configured
    return replace(options, **merged)


def with_index_options(step: Step, options: Options) -> Step:
    """The options count as pip's settings do, so a step's own index overrides them."""
    newest = exclude_newer(options.exclude_newer)

    def merged(own: Indexes, locked: bool) -> Indexes:
        dates = [each for each in (own.exclude_newer, None if locked else newest) if each]
        return replace(
            own,
            index_url=own.index_url or options.index_url,
            extra_index_urls=(*options.extra_index_urls, *own.extra_index_urls),
            find_links=(*options.find_links, *own.find_links),
            no_index=own.no_index or options.no_index,
            exclude_newer=min(dates, default=None),
            package_cutoffs=tuple(
                (name, min(filter(None, (date, None if locked else newest)), default=None))
                for name, date in own.package_cutoffs
            ),
        )

    def placed(lines: tuple[RequirementLine, ...]) -> tuple[RequirementLine, ...]:
        return tuple(
            replace(each, indexes=merged(each.indexes, each.locked)) if each.indexes else each
            for each in lines
        )

    return replace(
        step,
        demands=placed(step.demands),
        constraints=placed(step.constraints),
        indexes=merged(step.indexes, is_locked(step)),
        no_deps=step.no_deps or options.no_deps,
        pre=step.pre or options.pre,
    )


def exclude_newer(given: datetime | str | None) -> datetime | None:
    if not isinstance(given, str):
        return given and given.replace(tzinfo=given.tzinfo or timezone.utc)
    if moment := cutoff(given):
        return moment
    hint = "write 2025-08-08, or 2025-08-08T12:00:00Z"
    raise PinguardError(f"--exclude-newer {given} is not a date", hint=hint)
