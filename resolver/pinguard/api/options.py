"""What a caller can choose. Each field but `progress` is declared in model/flags.py."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from pinguard.model.progress import Progress, silent


@dataclass(frozen=True, kw_only=True)
class Options:
    requirement_files: Sequence[Path | str] = ()
    constraint_files: Sequence[Path | str] = ()
    extras: Sequence[str] = ()
    groups: Sequence[str] = ()
    build_args: Mapping[str, str] = field(default_factory=dict, repr=False)
    stage: str | None = None
    context: Path | str | None = None
    config: Path | str | None = None
    targets: Sequence[str] = ()
    """Names from the configuration; empty means all."""

    image: str | None = None
    root: Path | str | None = None
    snapshot: Path | str | None = None
    python: str | None = None
    arch: str | None = None
    driver: str | None = None
    gpus: Sequence[str] = ()
    machines: Sequence[str] = ()
    """`H100@570.133.20`."""
    machines_file: Path | str | None = None
    require: Sequence[str] = ()
    imports: Sequence[str] = ()

    index_url: str | None = field(default=None, repr=False)
    extra_index_urls: Sequence[str] = field(default=(), repr=False)
    find_links: Sequence[str] = field(default=(), repr=False)
    no_index: bool = False
    exclude_newer: datetime | str | None = None
    no_deps: bool = False
    pre: bool = False
    allow_major: bool = False
    offline: bool = False
    offline_ok: bool = False
    max_age: float = 300
    """Seconds for which a cached index page is trusted."""

    progress: Progress = silent
