"""Read a file with the extras, groups, stage and build arguments that the user chose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pinguard.model.build import Build
from pinguard.model.clones import Clone
from pinguard.model.errors import PinguardError
from pinguard.project.reading import Reading

if TYPE_CHECKING:
    from pinguard.dockerfile.builds import ImageRecipe


@dataclass
class InputReader:
    extras: Sequence[str]
    groups: Sequence[str]
    build_args: Mapping[str, str]
    stage: str | None
    context: Path | None
    clone: Clone | None = None
    follow_bases: bool = True
    """Read a base image that the repository builds from its Dockerfile."""
    own_images: dict[str, "ImageRecipe"] = field(default_factory=dict)
    saw_project: bool = False

    def dockerfile(self, path: Path) -> list[Build]:
        # Each reader is imported when an input needs it, to keep the start fast.
        from pinguard.dockerfile.builds import read_dockerfile

        builds = read_dockerfile(
            path,
            build_args=self.build_args,
            stage=self.stage,
            context=self.context,
            clone=self.clone,
            own_images=self.own_images if self.follow_bases else None,
        )
        return [replace(build, stage=self.stage) for build in builds]

    def lock(self, path: Path) -> Reading:
        from pinguard.project.lock.formats import read_lock

        self.saw_project = True
        return read_lock(path, extras=self.extras, groups=self.groups)

    def project(self, path: Path) -> Reading:
        from pinguard.project.pyproject.installing import read_pyproject

        self.saw_project = True
        return read_pyproject(path, extras=self.extras, groups=self.groups, installer=None)

    def conda(self, path: Path) -> list[Build]:
        from pinguard.inputs.conda import read_conda

        self.saw_project |= path.suffix.lower() == ".toml" or "lock" in path.name.lower()
        return read_conda(path, self.groups)

    def refuse_unused(self, builds: list[Build]) -> None:
        if builds and (self.extras or self.groups) and not self.saw_project:
            raise PinguardError(
                "extras and groups belong to a pyproject.toml or a lock file, and none is read",
                hint="name that file as the input; a Dockerfile chooses its own extras",
            )
        if builds and self.stage and not any(build.dockerfile for build in builds):
            raise PinguardError(f"the stage {self.stage!r} is named, but no Dockerfile is read")
