"""Where each channel is, by conda's settings, and whether it answers."""

import os
import re
from pathlib import Path

from pinguard.model.conda import CondaSettings
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.net.client import Client
from pinguard.net.urls import is_remote
from pinguard.project.conda.condarc import condarc_paths, read_settings
from pinguard.project.view import lines_of

PROBE_TIMEOUT = 5.0
MIRROR_HINT = "name a mirror in ~/.condarc"

_ALIAS = "https://conda.anaconda.org"
_ANACONDA = "https://repo.anaconda.com"
_DEFAULTS = ("pkgs/main", "pkgs/r")
_KNOWN_HOST = re.compile(r"https?://(?:conda\.anaconda\.org|repo\.anaconda\.com)/")
_TOKEN = re.compile(r"/t/[^/\s]+")


def own_settings() -> CondaSettings:
    """Those of the machine on which pinguard runs."""
    root = os.environ.get("MAMBA_ROOT_PREFIX") or os.environ.get("CONDA_EXE", "").split("/bin/")[0]
    paths = (Path(os.path.expanduser(path)) for path in condarc_paths(root, os.environ))
    return read_settings(map(lines_of, filter(os.path.isfile, paths)), os.environ)


def channel_urls(channel: str, settings: CondaSettings) -> list[str]:
    if channel == "defaults":
        return [mirrored(each, settings) for each in settings.defaults or _DEFAULTS]
    return [] if channel == "nodefaults" else [mirrored(channel, settings)]


def mirrored(place: str, settings: CondaSettings) -> str:
    """The URL of a channel or of a file in it. On anaconda.org a URL stands for its name."""
    name = _KNOWN_HOST.sub("", place, count=1).rstrip("/")
    if is_remote(name):
        return name
    if not re.fullmatch(r"\w[\w./%!+-]*", name):
        raise PinguardError(f"{without_token(place)} is not on an http or https channel")
    mirrors = dict(settings.mirrors)
    for url in filter(is_remote, settings.defaults or ()):
        mirrors.setdefault(f"pkgs/{url.rstrip('/').rpartition('/')[2]}", url)
    for channel, url in sorted(mirrors.items(), reverse=True):
        if f"{name}/".startswith(f"{channel}/"):
            return url.rstrip("/") + name.removeprefix(channel)
    host = _ANACONDA if name.startswith("pkgs/") else settings.alias or _ALIAS
    return f"{host.rstrip('/')}/{name}"


def without_token(text: str) -> str:
    """anaconda.org takes a token in the path."""
    return _TOKEN.sub("/t/****", text)


def require_answer(client: Client, channel: str) -> None:
    """py-rattler would wait longer, and not say which channel it waited for."""
    try:
        with (
            client.limited(timeout=PROBE_TIMEOUT, retries=1) as limited,
            limited.stream(f"{channel}/noarch/repodata.json", login=True) as head,
        ):
            cause = None if head.ok else head.status_text
    except UnreachableError as error:
        cause = error.cause
    if cause:
        problem = f"the channel {channel} did not answer ({cause})"
        raise UnreachableError(without_token(problem), hint=MIRROR_HINT)
