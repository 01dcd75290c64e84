"""Check a job against the image to which its snapshot's tag points today."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pinguard.api.jobs import Job
from pinguard.api.snapshot import MovedTag, refresh
from pinguard.api.target import find_target
from pinguard.model.config import Config
from pinguard.model.errors import PinguardError
from pinguard.model.progress import Progress
from pinguard.net.client import Client
from pinguard.project.text import shown
from pinguard.targets.catalogue import facts_for


def snapshot_of(job: Job, config: Config) -> Path | None:
    if job.options.snapshot is not None:
        return Path(job.options.snapshot)
    image = None if job.options.root else job.options.image or job.build.image
    facts = facts_for(image, config.images) if image else None
    return facts.snapshot if facts else None


def moved_tag(path: Path, progress: Progress) -> MovedTag | None:
    try:
        return refresh(path, progress=progress)
    except PinguardError as error:
        hints = (error.hint, "--keep-snapshots takes the file as it is")
        raise PinguardError(
            f"cannot tell whether {shown(path)} is current: {error.message}",
            hint="; ".join(filter(None, hints)),
        ) from error


def on_new_image(job: Job, path: Path, moved: MovedTag, config: Config, client: Client) -> Job:
    with TemporaryDirectory(prefix="pinguard-") as folder:
        fresh = Path(folder, path.name)
        fresh.write_bytes(moved.content)
        options = replace(job.options, snapshot=fresh, image=None)
        return replace(job, target=find_target(options, config, job.build, client))
