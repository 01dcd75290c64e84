"""Add the dependencies that a `git+` requirement states in its static files."""

import re
from dataclasses import replace
from posixpath import normpath
from urllib.parse import parse_qs

from pinguard.model.build import Build, GitRequirement, Step, UncheckedStep
from pinguard.model.clones import Clone
from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.project.reading import Reading, is_locked, merge, unique
from pinguard.project.spec_syntax import DirectUrl
from pinguard.project.view import View


def with_git_dependencies(build: Build, clone: Clone) -> Build:
    """The package itself stays unchecked, since only its build knows its files."""
    steps, gaps = [], dict.fromkeys(build.gaps)
    read: dict[UncheckedStep, UncheckedStep] = {}
    for step in build.steps:
        done = 0
        while step.git_requirements[done:] and not (step.no_deps or is_locked(step)):
            wanted, done = step.git_requirements[done], done + 1
            try:
                found = _dependencies(wanted, step, clone)
            except PinguardError as error:
                found, outcome = Reading(), f"its dependencies were not read: {error}"
            else:
                outcome = "only its dependencies were checked"
            unchecked = wanted.unchecked
            read[unchecked] = replace(
                unchecked,
                reason=one_line(f"{unchecked.reason}; {outcome}"),
                package=unchecked.package or next(iter(found.step.projects), None),
            )
            gaps |= dict.fromkeys(found.gaps)
            step = merge(Reading(step), found).step
        steps.append(step)
    return replace(build, steps=tuple(steps), gaps=unique(read.get(each, each) for each in gaps))


def _dependencies(wanted: GitRequirement, step: Step, clone: Clone) -> Reading:
    # Imported late: few builds need it, and it slows the start.
    from pinguard.project.pyproject.installing import read_local

    address, _, fragment = wanted.url[len("git+") :].partition("#")
    parts = re.fullmatch(r"(\w+://[^/]*/[^@]*)@(.+)", address)
    folder = clone(*parts.groups()) if parts else clone(address, None)
    below = parse_qs(fragment).get("subdirectory", [""])[0]
    # The project sees its repository as the root, so that no path in it leads to another file.
    view = View(lambda seen: folder.joinpath(*re.findall("[^/]+", normpath(f"/{seen}"))))
    link = DirectUrl(f"/{below}", None, wanted.extras, wanted.marker)
    found = read_local(link, None, view, step.installer, False)
    # Its line already says that it is built from source.
    return replace(found, gaps=tuple(each for each in found.gaps if each.source))
