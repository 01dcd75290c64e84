"""Judge a job against the image to which its snapshot's tag points today."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pinguard.api.jobs import Job
from pinguard.api.snapshot import Moved, refresh
from pinguard.api.target import find_target
from pinguard.model.config import Config
from pinguard.model.errors import PinguardError
from pinguard.net.client import Client
from pinguard.project.text import shown
from pinguard.targets.catalogue import facts_for


def snapshot_of(job: Job, config: Config) -> Path | None:
    if job.options.snapshot is not None:
        return Path(job.options.snapshot)
    image = None if job.options.root else job.options.image or job.build.image
    facts = facts_for(image, config.images) if image else None
    return facts.snapshot if facts else None


@dataclass
class Refresher:
    config: Config
    client: Client
    _moved: dict[Path, Moved | None] = field(default_factory=dict)

    def refreshed(self, job: Job, path: Path) -> tuple[Job, Moved | None]:
        moved = self._look_up(path, job)
        if moved is None:
            return job, None
        with TemporaryDirectory(prefix="pinguard-") as folder:
            fresh = Path(folder, path.name)
            fresh.write_bytes(moved.content)
            options = replace(job.options, snapshot=fresh, image=None)
            target = find_target(options, self.config, job.build, self.client)
        return replace(job, target=target), moved

    def _look_up(self, path: Path, job: Job) -> Moved | None:
        if path not in self._moved:
            try:
                self._moved[path] = refresh(path, progress=job.options.progress)
            except PinguardError as error:
                hints = (error.hint, "--keep-snapshots takes the file as it is")
                raise PinguardError(
                    f"cannot tell whether {shown(path)} is current: {error.message}",
                    hint="; ".join(filter(None, hints)),
                ) from error
        return self._moved[path]
