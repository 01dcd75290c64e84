"""The login for a registry, from where Docker and Podman keep it."""

import base64
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pinguard.model.errors import PinguardError
from pinguard.model.text import one_line
from pinguard.net.logins import Login
from pinguard.targets.reference import DOCKER_HUB, Reference, canonical_host

HELPER_TIMEOUT = 60
REFRESH_TOKEN_USER = "<token>"

_HUB_KEY = "https://index.docker.io/v1/"


@dataclass(frozen=True)
class Credentials:
    login: Login | None
    note: str
    """Where the login is from, or why there is none. Shown when access is denied."""


def find_credentials(reference: Reference) -> Credentials:
    note = "no login for it was found"
    for origin, config in _configurations():
        if helper := _entry(config.get("credHelpers"), reference) or config.get("credsStore"):
            found = _ask_helper(str(helper), reference.host)
            if found.login:
                return found
            note = found.note
        if login := _stored_login(_entry(config.get("auths"), reference), origin):
            return Credentials(login, f"the login is from {origin}")
    return Credentials(None, note)


def _configurations() -> Iterator[tuple[str, dict[str, Any]]]:
    env = os.environ
    if inline := env.get("DOCKER_AUTH_CONFIG"):
        yield "DOCKER_AUTH_CONFIG", _parse(inline.encode(errors="replace"), "DOCKER_AUTH_CONFIG")
    paths = (
        env.get("REGISTRY_AUTH_FILE"),
        os.path.join(env.get("DOCKER_CONFIG") or "~/.docker", "config.json"),
        env.get("XDG_RUNTIME_DIR") and os.path.join(env["XDG_RUNTIME_DIR"], "containers/auth.json"),
        os.path.join(env.get("XDG_CONFIG_HOME") or "~/.config", "containers/auth.json"),
    )
    for path in filter(os.path.isfile, map(os.path.expanduser, filter(None, paths))):
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise PinguardError(f"cannot read {path}: {error.strerror}") from error
        yield path, _parse(content, path)


def _parse(content: bytes, origin: str) -> dict[str, Any]:
    try:
        config = json.loads(content.strip() or b"{}")
    except (ValueError, RecursionError):
        config = None
    if not isinstance(config, dict):
        raise PinguardError(f"{origin} is not a JSON object, so no login can be read from it")
    return config


def _entry(table: object, reference: Reference) -> Any:
    """Docker's keys may be URLs. Podman's may name a namespace, and the longest wins."""
    fitting = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        host, _, path = re.sub(r"^https?://", "", key).partition("/")
        namespace = "" if "://" in key else path.strip("/")
        inside = not namespace or f"{reference.repository}/".startswith(f"{namespace}/")
        if value and inside and canonical_host(host) == reference.host:
            fitting[len(namespace)] = value
    return fitting[max(fitting)] if fitting else None


def _stored_login(entry: Any, origin: str) -> Login | None:
    match entry:
        case {"identitytoken": str(token)} if token:
            return Login(REFRESH_TOKEN_USER, token)
        case {"auth": str(encoded)} if encoded:
            try:
                user, password = base64.b64decode(encoded).decode().split(":", 1)
            except ValueError:
                raise PinguardError(
                    f"a login in {origin} is not USER:PASSWORD in base64", hint="log in again"
                ) from None
            return Login(user, password)
        case {"username": str(user), "password": str(password)}:
            return Login(user, password)
    return None


def _ask_helper(helper: str, host: str) -> Credentials:
    """A helper that fails is not an error: a public image needs no login."""
    name = f"docker-credential-{one_line(helper)}"
    program = shutil.which(name) if re.fullmatch(r"[\w.-]+", helper) else None
    if program is None:
        return Credentials(None, f"{name}, which holds the logins, is not on PATH")
    server = _HUB_KEY if host == DOCKER_HUB else host
    try:
        result = subprocess.run(
            [program, "get"], input=server.encode(), capture_output=True, timeout=HELPER_TIMEOUT
        )
        answer = json.loads(result.stdout) if result.returncode == 0 else None
    except (OSError, subprocess.TimeoutExpired, ValueError):
        return Credentials(None, f"{name} gave no usable answer")
    match answer:
        case {"Username": str(user), "Secret": str(secret)} if secret:
            return Credentials(Login(user, secret), f"the login is from {name}")
    return Credentials(None, f"{name} has no login for it")
