"""What a folder holds beside the builds that were checked, and the command that checks it."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.dockerfile.discovery import find_files
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.libraries import is_about_gpus
from pinguard.model.build import Build
from pinguard.model.errors import PinguardError
from pinguard.model.text import listed
from pinguard.project.names import CONDA_NAMES, PROJECT_FILES, is_dockerfile, is_requirements
from pinguard.project.text import read_text, shown
from pinguard.project.view import HERE

LONGEST_LIST = 4
_NAMED = re.compile(r"^[ \t]*(\w[\w.-]*)", re.MULTILINE)


def passed_over(
    folder: Path, builds: Sequence[Build], reported: Collection[str], image: str | None
) -> Iterator[str]:
    """`reported` are the files that the report already names as not checked."""
    steps = [step for build in builds for step in build.steps]
    lines = [line for step in steps for line in (*step.demands, *step.constraints, *step.overrides)]
    sources = [line.source for line in lines] + [g.source for b in builds for g in b.gaps]
    conda = (step for build in builds if build.conda for step in build.conda.steps)
    sources += (spec.source for step in conda for spec in step.specs)
    read = {*reported, *(source.path for source in sources if source)}
    read.update(shown(build.dockerfile) for build in builds if build.dockerfile)
    found = find_files(folder, lambda path: is_dockerfile(path) or is_requirements(path))
    left = [path for path in found if shown(path) not in read]
    on_image = ["--image", image] if image else []
    if dockerfiles := [shown(path) for path in left if is_dockerfile(path)]:
        yield _note("Dockerfiles", dockerfiles, dockerfiles[0])
    # A `.in` file is the source of the `.txt` beside it.
    lists = (p for p in left if p.suffix != ".in" or p.with_suffix(".txt") not in found)
    names = {shown(path): _names_in(path) for path in lists if not is_dockerfile(path)}
    if files := sorted(filter(names.get, names), key=lambda f: not any(map(_is_gpu, names[f]))):
        yield _note("requirements files", files, files[0], *on_image)
    found = find_files(folder, lambda path: path.name in CONDA_NAMES and path.name != "pixi.lock")
    uses_lock = any(path.endswith(("pixi.lock", "conda-lock.yml")) for path in read)
    if not uses_lock and (files := [shown(path) for path in found if shown(path) not in read]):
        yield _note("conda environments", files, files[0], *on_image)
    project = next(filter(Path.is_file, (folder / name for name in PROJECT_FILES)), None)
    asked = {line.name for step in steps for line in step.demands}
    if project and (extras := list(_gpu_extras(folder, asked))):
        yield _note("GPU extras", extras, shown(project), "--extra", extras[0], *on_image)


def _note(kind: str, names: Sequence[str], *arguments: str) -> str:
    command = shlex.join(["pinguard", "check", *arguments])
    return f"{kind} passed over: {listed(names, limit=LONGEST_LIST)}; try `{command}`"


def _names_in(path: Path) -> list[str]:
    with suppress(PinguardError):
        return _NAMED.findall(read_text(path))
    return []


def _is_gpu(name: str) -> bool:
    return "gpu" in name.lower() or is_about_gpus(name) or is_one_of("conda.gpu_packages", name)


def _gpu_extras(folder: Path, asked: Collection[str]) -> Iterator[str]:
    # Imported late: only a folder with a project file needs it, and it slows the start.
    from pinguard.project.pyproject.project import Project

    with suppress(PinguardError):
        project = Project.find(folder.absolute().as_posix(), HERE)
        for extra, dependencies in project.declared.extras.items() if project else ():
            specs = (getattr(each, "spec", None) for each in dependencies)
            names = {canonicalize_name(s.name) for s in specs if isinstance(s, Requirement)}
            missed = names.difference(asked, [project and project.name])
            if missed and any(map(_is_gpu, (extra, *missed))):
                yield extra
