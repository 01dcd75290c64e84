"""The options of a call, laid over those of the configuration."""

import os
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timezone
from pathlib import Path

from pinguard.api.options import Options
from pinguard.model.build import Indexes, RequirementLine, Step
from pinguard.model.config import Config, NamedTarget
from pinguard.model.errors import PinguardError
from pinguard.model.text import suggest
from pinguard.project.config.location import load_config
from pinguard.project.reading import is_locked


def find_config(inputs: Sequence[str], options: Options) -> Config:
    """That of the project which is named, or else that of the working folder."""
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
    given = {"--image": options.image, "--root": options.root, "--snapshot": options.snapshot}
    flags = [flag for flag, value in given.items() if value is not None]
    if len(flags) > 1:
        raise PinguardError(f"{' and '.join(flags)} each name a target", hint="give one of them")
    if not flags:
        options = replace(options, image=named.image, root=named.root, snapshot=named.snapshot)
    return replace(
        options,
        python=options.python or named.python,
        arch=options.arch or named.arch,
        driver=options.driver or named.driver,
        gpus=options.gpus or named.gpus,
        require=(*named.require, *options.require),
        imports=(*named.imports, *options.imports),
        stage=options.stage or named.stage,
        context=options.context or named.context,
        build_args={**named.build_args, **options.build_args},
        extras=(*named.extras, *options.extras),
        groups=(*named.groups, *options.groups),
    )


def with_index_options(step: Step, options: Options) -> Step:
    """They stand where pip's own settings would, so a step's own index comes first."""
    cutoff = _cutoff(options.exclude_newer)

    def merged(own: Indexes, locked: bool) -> Indexes:
        dates = [each for each in (own.exclude_newer, None if locked else cutoff) if each]
        return replace(
            own,
            index_url=own.index_url or options.index_url,
            extra_index_urls=(*options.extra_index_urls, *own.extra_index_urls),
            find_links=(*options.find_links, *own.find_links),
            no_index=own.no_index or options.no_index,
            exclude_newer=min(dates, default=None),
        )

    def placed(demands: tuple[RequirementLine, ...]) -> tuple[RequirementLine, ...]:
        return tuple(
            replace(each, indexes=merged(each.indexes, each.locked)) if each.indexes else each
            for each in demands
        )

    return replace(
        step,
        demands=placed(step.demands),
        constraints=placed(step.constraints),
        indexes=merged(step.indexes, is_locked(step)),
        no_deps=step.no_deps or options.no_deps,
        pre=step.pre or options.pre,
    )


def _cutoff(given: datetime | str | None) -> datetime | None:
    """A date takes in that whole day, as uv's does, but in UTC wherever it is run."""
    if isinstance(given, str):
        try:
            is_day = len(given) <= len("2025-08-08")
            given = (
                datetime.combine(date.fromisoformat(given), time.max)
                if is_day
                else datetime.fromisoformat(given.upper().replace("Z", "+00:00"))
            )
        except ValueError:
            raise PinguardError(
                f"--exclude-newer {given} is not a date",
                hint="write 2025-08-08, or 2025-08-08T12:00:00Z",
            ) from None
    return given.replace(tzinfo=given.tzinfo or timezone.utc) if given else None
