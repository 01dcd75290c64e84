"""Which steps of a build do not see a constraint file, and which kind of edit reaches each."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pinguard.model.build import Build, Installer, Step
from pinguard.project.names import PROJECT_FILES, YAML, is_dockerfile
from pinguard.project.reading import is_locked
from pinguard.project.requirement_lines import logical_lines
from pinguard.project.text import read_text, shown
from pinguard.wiring.dockerfile import wire_dockerfile
from pinguard.wiring.edits import Changes
from pinguard.wiring.uv import KEY, is_wired, project_of, wire_project


@dataclass(frozen=True)
class ConstrainedBuild:
    """A build, and the constraint file that it is to see."""

    build: Build
    constraint_file: Path
    base_env: Mapping[str, str] | None = None
    """The variables of the image on which the steps run, if they are known."""


def unwired(build: Build, constraint_file: Path) -> list[Step]:
    """The steps that choose releases without seeing the file."""
    return [step for step in build.steps if step.demands and not _sees(step, constraint_file)]


def _sees(step: Step, constraint_file: Path) -> bool:
    if project := project_of(step):
        return is_wired(project)
    if any(path.resolve() == constraint_file.resolve() for path in step.constraint_files):
        return True
    listing = _requirements_file(step)
    if listing is None or listing.suffix != ".in":
        return False
    option = _option(listing, constraint_file)
    return any(line.text == option for line in logical_lines(read_text(listing), {}))


def wire(wires: Sequence[ConstrainedBuild], others: Sequence[ConstrainedBuild] = ()) -> Changes:
    """`others` are left as they are, and no edit may affect them."""
    changes = Changes()
    users: dict[object, set[Path]] = defaultdict(set)
    for each in (*wires, *others):
        for step in each.build.steps:
            users[_place(each.build, step)].add(each.constraint_file.resolve())
    for each in wires:
        steps = []
        for step in unwired(each.build, each.constraint_file):
            if reason := _obstacle(each, step, len(users[_place(each.build, step)]) > 1):
                changes.left.append(f"{step.source}: {reason}" if step.source else reason)
            else:
                steps.append(step)
        _wire_steps(changes, each, steps)
    return changes


def _place(build: Build, step: Step) -> object:
    """What an edit for this step would affect."""
    return project_of(step) or (
        (build.dockerfile, step.run.stage_line) if step.run else step.source
    )


def _obstacle(wire: ConstrainedBuild, step: Step, shared: bool) -> str | None:
    """Why no edit is safe. `shared` means that an edit would affect other targets too."""
    file = shown(wire.constraint_file)
    if step.installer is Installer.POETRY:
        return f"Poetry takes no constraints: copy the pins of {file} into pyproject.toml by hand"
    place = step.source.path.lower() if wire.build.conda and step.source and not step.run else ""
    if place.endswith(YAML) and not is_locked(step):
        return f"add `- -c {file}` to the `pip:` list, with the path as seen from this file"
    if place.endswith((*YAML, ".toml", ".lock")):
        return f"pixi and conda-lock take no constraint file: copy the pins of {file} by hand"
    if is_locked(step) and not project_of(step):
        return f"a lock is installed as it is: give `-c {file}` to the tool that writes it"
    if shared and project_of(step):
        return f"several targets share this uv project: copy the pins of {file} into its {KEY}"
    if shared:
        how = "pick the file with a build argument" if step.run else "pass each its file with -c"
        return f"several targets with different pins install from here: {how}"
    if (step.run and step.installer is not Installer.UV_SYNC) or project_of(step):
        return None
    listing = _requirements_file(step)
    if listing is None or wire.build.dockerfile:
        return f"give `-c {file}` to the command that installs this"
    if reader := _other_reader(listing):
        problem = "also uses this file, and a -c line could break that"
        return f"{shown(reader)} {problem}: pass `-c {file}`"
    return None


def _wire_steps(changes: Changes, wire: ConstrainedBuild, steps: list[Step]) -> None:
    in_image = []
    for step in steps:
        if project := project_of(step):
            if wire_project(changes.to(project)):
                changes.notes.append(f"run `uv lock` whenever `pin` changes {shown(project)}")
            else:
                changes.left.append(f"{shown(project)}: write [tool.uv] as a table, to hold {KEY}")
        elif step.run:
            in_image.append(step)
        elif listing := _requirements_file(step):
            changes.to(listing).append(f"{_option(listing, wire.constraint_file)}\n")
    if in_image and (dockerfile := wire.build.dockerfile):
        context = wire.build.context or dockerfile.parent
        wire_dockerfile(changes, dockerfile, context, in_image, wire.constraint_file, wire.base_env)


def _requirements_file(step: Step) -> Path | None:
    """The step's requirements file, or the `.in` file from which that is compiled."""
    if step.run or step.source is None or is_locked(step):
        return None
    path = Path(step.source.path)
    if path.name in PROJECT_FILES or path.suffix == ".toml" or not path.is_file():
        return None
    return path.with_suffix(".in") if path.with_suffix(".in").is_file() else path


def _option(listing: Path, constraint_file: Path) -> str:
    return f"-c {shlex.quote(Path(os.path.relpath(constraint_file, listing.parent)).as_posix())}"


def _other_reader(listing: Path) -> Path | None:
    """A project or Dockerfile that reads it: backends refuse `-c`, and images may lack the file."""
    mention = re.compile(rf"(?<![\w.-]){re.escape(listing.name)}")
    for folder in dict.fromkeys((listing.absolute().parent, Path.cwd())):
        for path in sorted(folder.glob("*")):
            builds = path.name in PROJECT_FILES or is_dockerfile(path)
            text = read_text(path) if builds and path.is_file() else ""
            if mention.search(re.sub(r"(?ms)^\[tool\.pinguard.*?(?=^\[|\Z)", "", text)):
                return path
    return None
