"""Which repository on a forge is meant, and the token that may be sent to it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from pinguard.forge import tokens
from pinguard.forge.server import (
    TOKEN_VARIABLES,
    ForgeKind,
    Remote,
    Server,
    declared_servers,
    find_server,
    has_api_host,
)
from pinguard.model.errors import PinguardError
from pinguard.net.urls import split


@dataclass(frozen=True, kw_only=True)
class Destination:
    """Each field is the option of `pinguard pr` with the same name."""

    remote: str = "origin"
    base: str | None = None
    forge: ForgeKind | None = None
    api_url: str | None = None
    repo: str | None = None


@dataclass(frozen=True)
class Site:
    kind: ForgeKind
    api: str
    server: str
    repository: str
    base: str | None
    """None for the repository's default branch."""
    token_variable: str
    token: str = field(repr=False)


_REPOSITORY = re.compile(r"(?!\.+/)[\w.+-]+(/(?!\.+(/|$))[\w.+-]+)+", re.ASCII)


def find_site(remote: Remote, given: Destination, env: Mapping[str, str]) -> Site:
    declared = list(declared_servers(env))
    server = find_server(remote, given.forge, given.api_url, declared)
    repository = given.repo or _repository(remote, server) or server.repository or ""
    if not _REPOSITORY.fullmatch(repository):
        raise PinguardError(
            f"{repository or f'the remote {remote.name}'} does not name a repository",
            hint="name it with --repo OWNER/NAME",
        )
    in_its_job = repository.lower() == (server.repository or "").lower()
    base = given.base or (server.branch if in_its_job else None)
    # A variable that the environment ties to one server is never sent to another.
    elsewhere = {name for each in declared for name in each.token_variables}
    own = server.token_variables or [n for n in _usual_tokens(server, given) if n not in elsewhere]
    variable, token = _token([tokens.ANY_FORGE, *own], server, env)
    return Site(server.kind, server.api, server.url, repository, base, variable, token)


def _repository(remote: Remote, server: Server) -> str:
    folder = split(server.url).path.strip("/")
    return remote.path.removeprefix(f"{folder}/") if remote.url else remote.path


def _usual_tokens(server: Server, given: Destination) -> tuple[str, ...]:
    """As for `gh`, GITHUB_TOKEN is for GitHub's own clouds, unless the user names the API."""
    if server.kind is ForgeKind.GITHUB and not has_api_host(server.url):
        return (*tokens.GITHUB_ENTERPRISE, *(tokens.GITHUB if given.api_url else ()))
    return TOKEN_VARIABLES[server.kind]


def _token(variables: list[str], server: Server, env: Mapping[str, str]) -> tuple[str, str]:
    for variable in variables:
        if token := env.get(variable, "").strip():
            if not re.fullmatch(r"[!-~]{1,4000}", token):
                raise PinguardError(f"{variable} holds something other than a token")
            return variable, token
    hint = f"set {' or '.join(variables[:2])}, or try --dry-run"
    if server.kind is ForgeKind.GITLAB:
        hint += "; CI_JOB_TOKEN cannot open merge requests, so make a project access token"
    raise PinguardError(f"there is no token for {server.url}", hint=hint)
