"""What one image is made of, and its Dockerfile."""

import os
import shlex
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from pinguard.api.plan.renames import spelling
from pinguard.model.build import RequirementLine, Step
from pinguard.model.errors import PinguardError
from pinguard.model.remedy import SetVariable
from pinguard.model.target import Target
from pinguard.net.urls import is_remote, local_path, without_secrets

CONSTRAINTS = "/opt/constraints.txt"
_COPIES = "/opt/wheels"
_WIDTH = 88
_APT = "apt-get install -y --no-install-recommends"


@dataclass(frozen=True)
class Recipe:
    image: str
    python: str
    step: Step
    os_packages: tuple[str, ...] = ()
    variables: tuple[SetVariable, ...] = ()
    build_needs: tuple[str, ...] = ()
    """What must be installed before an sdist is built without isolation."""


def takes_system_python(base: Target) -> bool:
    """The image has no Python of its own, so its distribution's is installed."""
    python = base.python
    return python.site_packages[0].endswith("dist-packages") and not base.files.installed(python)


def system_lines(recipe: Recipe, base: Target) -> list[str]:
    """All but the Python packages. `base` is the image as it comes."""
    lines, packages = [f"FROM {recipe.image}"], list(recipe.os_packages)
    python = f"python{recipe.python}"
    if takes_system_python(base):
        packages += [python, f"{python}-venv"]
        if recipe.python != base.python.minor:
            lines += _run(
                ["apt-get update"],
                [_APT, "gpg-agent software-properties-common"],
                ["add-apt-repository -y ppa:deadsnakes/ppa"],
            )
    if packages:
        install = [f"DEBIAN_FRONTEND=noninteractive {_APT}", *sorted(set(packages))]
        lines += _run(["apt-get update"], install, ["rm -rf /var/lib/apt/lists/*"])
    if takes_system_python(base):
        lines += [f"RUN {python} -m venv /opt/venv", "ENV PATH=/opt/venv/bin:$PATH"]
    return [*lines, *(f"ENV {each.name}={each.value}" for each in recipe.variables)]


def dockerfile(recipe: Recipe, base: Target) -> str:
    """Its build context is the working folder."""
    step, lines = recipe.step, system_lines(recipe, base)
    urls = [*step.indexes.find_links, *(line.requirement.url or "" for line in step.demands)]
    copies = dict.fromkeys(filter(None, map(in_context, urls)))
    lines += [f'COPY ["{path}", "{_COPIES}/{path}"]' for path in copies]
    install = ["pip install --no-cache-dir", *_options(step)]
    if step.constraints:
        pins = (shlex.quote(str(line.requirement)) for line in step.constraints)
        lines += _run(["printf '%s\\n'", *pins, f"> {CONSTRAINTS}"])
        install.append(f"-c {CONSTRAINTS}")
    if recipe.build_needs:
        lines += _run([*install, *map(shlex.quote, recipe.build_needs)])
        install.append("--no-build-isolation")
    wanted = dict.fromkeys(map(_argument, step.demands))
    return "\n".join([*lines, *_run([*install, *["--no-deps"] * step.no_deps, *wanted])]) + "\n"


def index_urls(step: Step) -> tuple[str, ...]:
    urls = (step.indexes.index_url, *step.indexes.extra_index_urls)
    return tuple(without_secrets(url) for url in urls if url and is_remote(url))


def in_context(url: str) -> str | None:
    """The path of a local file or folder, if COPY can reach it."""
    if not url or is_remote(url):
        return None
    path = Path(os.path.abspath(local_path(url) if url.startswith("file:") else url))
    if not path.is_relative_to(Path.cwd()):
        return None
    name = path.relative_to(Path.cwd()).as_posix()
    return name if name.isprintable() and not set(name) & set('"\\$') else None


def _place(url: str) -> str | None:
    path = in_context(url)
    return without_secrets(url) if is_remote(url) else path and f"{_COPIES}/{path}"


def _options(step: Step) -> Iterator[str]:
    indexes = step.indexes
    own = [indexes.index_url] if indexes.index_url else []
    named: dict[str, Iterable[str | None]] = {
        "--index-url": map(without_secrets, filter(is_remote, own)),
        "--extra-index-url": map(without_secrets, filter(is_remote, indexes.extra_index_urls)),
        "--find-links": map(_place, indexes.find_links),
        "--trusted-host": indexes.trusted_hosts,
        "--no-binary": sorted(step.no_binary),
        "--only-binary": sorted(step.only_binary),
    }
    yield from ["--no-index"] * indexes.no_index
    for flag, values in named.items():
        yield from (f"{flag} {shlex.quote(value)}" for value in values if value)


def _argument(line: RequirementLine) -> str:
    wanted = line.requirement
    if not wanted.url:
        return shlex.quote(f"{spelling(wanted)}{wanted.specifier}")
    if (place := _place(wanted.url)) is None:
        problem = f"a Dockerfile in this folder cannot copy {canonicalize_name(wanted.name)}'s file"
        raise PinguardError(problem, hint="move the file into the folder", source=line.source)
    url = place if is_remote(place) else Path(place).as_uri()
    return shlex.quote(f"{spelling(wanted)} @ {url}")


def _run(*commands: list[str]) -> list[str]:
    """One RUN of these commands, broken only between their parts."""
    rows: list[str] = []
    for first, *parts in commands:
        rows.append(f"    && {first}" if rows else f"RUN {first}")
        for part in parts:
            if len(rows[-1]) + len(part) < _WIDTH:
                rows[-1] += f" {part}"
            else:
                rows.append(f"        {part}")
    return [*(f"{row} \\" for row in rows[:-1]), rows[-1]]
