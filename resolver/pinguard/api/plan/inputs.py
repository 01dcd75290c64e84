"""What a plan is asked to install."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.utils import NormalizedName

from pinguard.api.options import Options
from pinguard.api.settings import with_index_options
from pinguard.facts.metadata import python_specifier
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import Build, Indexes, RequirementLine, Step
from pinguard.model.config import NamedTarget
from pinguard.model.errors import PinguardError
from pinguard.model.text import listed
from pinguard.project.document import read_toml
from pinguard.project.reading import Reading, merge, unique
from pinguard.project.text import read_text, shown


def one_build(inputs: Sequence[str], options: Options, named: NamedTarget) -> Build:
    """With no input, those of the configuration, or else the working folder."""
    files = options.requirement_files
    if not (inputs or files):
        files = named.requirement_files
        inputs = named.inputs or ([] if files else ["."])
    builds = read_inputs(
        inputs,
        requirement_files=files,
        constraint_files=options.constraint_files,
        extras=options.extras,
        groups=options.groups,
        build_args=options.build_args,
        stage=options.stage,
        context=options.context,
    )
    if len(builds) > 1:
        names = listed(list(map(_name, builds)))
        problem = f"plan takes one build, and the inputs hold {len(builds)}: {names}"
        raise PinguardError(problem, hint="name one of them")
    return builds[0]


def _name(build: Build) -> str:
    path = build.dockerfile or next((s.source.path for s in build.steps if s.source), None)
    return shown(Path(path)) if path else "the requirements"


def project_pythons(build: Build) -> SpecifierSet:
    """What the Dockerfile installs, or the project's .python-version or requires-python allows."""
    sources = (line.source for step in build.steps for line in step.demands if line.source)
    folder = next((Path(each.path).parent for each in sources), None)
    chosen, project = (folder and folder / name for name in (".python-version", "pyproject.toml"))
    text = build.python.version or (read_text(chosen) if chosen and chosen.is_file() else "")
    if minor := re.search(r"(?m)^[^#\n]*?\b(3\.\d+)", text):
        return SpecifierSet(f"=={minor[1]}.*")
    wanted = project and project.is_file() and read_toml(project)["project"]["requires-python"]
    return python_specifier(wanted.text() if wanted else None) or SpecifierSet()


def one_step(build: Build, options: Options) -> Step:
    """All that the build installs, as one call of pip."""
    if not (lines := _last_lines(build.steps)):
        why = f": {build.gaps[0].reason}" if build.gaps else ""
        raise PinguardError(f"the inputs name no package to plan for{why}")
    merged = merge(*map(Reading, build.steps)).step
    step = Step(
        demands=tuple(replace(line, indexes=None) for line in lines),
        constraints=tuple(line for line in merged.constraints if not line.fallback),
        overrides=merged.overrides,
        indexes=_for_all(merged.indexes, build.steps, lines),
        no_deps=all(each.no_deps for each in build.steps if each.demands),
        pre=merged.pre,
        no_binary=merged.no_binary,
        only_binary=merged.only_binary,
        projects=merged.projects,
    )
    return with_index_options(step, options)


def _last_lines(steps: Sequence[Step]) -> list[RequirementLine]:
    """A later step that names a release, or removes the package, overrules an earlier one."""
    asked: dict[NormalizedName, list[RequirementLine]] = {}
    for step in steps:
        for name in (*step.removes, *(d.name for d in step.demands if d.requirement.specifier)):
            asked.pop(name, None)
        for line in step.demands:
            asked.setdefault(line.name, []).append(line)
    return [line for each in asked.values() for line in each]


def _for_all(merged: Indexes, steps: Sequence[Step], lines: Sequence[RequirementLine]) -> Indexes:
    """The index of a single step or package becomes an extra index, as pip has no other way."""
    main, *others = {step.indexes.index_url for step in steps}
    main = None if others else main
    named = [*(step.indexes for step in steps), *filter(None, (line.indexes for line in lines))]
    urls = (url for each in named for url in (each.index_url, *each.extra_index_urls))
    extra = unique(url for url in urls if url and url != main)
    return replace(merged, index_url=main, extra_index_urls=extra, first_match=False, strategy=None)
