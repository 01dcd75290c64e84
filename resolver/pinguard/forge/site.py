"""Which forge, repository and token are meant: by the flags, the environment and the remote."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from pinguard.forge import tokens
from pinguard.forge.remote import Remote
from pinguard.model.errors import PinguardError
from pinguard.net.urls import origin_of, split

Environment = Mapping[str, str]


class Kind(str, Enum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"
    FORGEJO = "forgejo"


@dataclass(frozen=True, kw_only=True)
class Destination:
    """What the user says. Each field is the option of `pinguard pr` with the same name."""

    remote: str = "origin"
    base: str | None = None
    forge: Kind | None = None
    api_url: str | None = None
    repo: str | None = None


@dataclass(frozen=True)
class Site:
    kind: Kind
    api: str
    server: str
    repository: str
    base: str | None
    """None for the repository's default branch."""
    token_variable: str
    token: str = field(repr=False)


@dataclass(frozen=True)
class _Server:
    kind: Kind
    api: str
    url: str
    token_variables: tuple[str, ...] = ()
    repository: str | None = None
    branch: str | None = None
    """That for which a CI job runs."""


_GITHUB_COM = "https://github.com"
_PUBLIC = {
    "github.com": (Kind.GITHUB, _GITHUB_COM),
    "ssh.github.com": (Kind.GITHUB, _GITHUB_COM),
    "gitlab.com": (Kind.GITLAB, "https://gitlab.com"),
    "altssh.gitlab.com": (Kind.GITLAB, "https://gitlab.com"),
    "gitea.com": (Kind.GITEA, "https://gitea.com"),
    "codeberg.org": (Kind.GITEA, "https://codeberg.org"),
}
_API_PATHS = {Kind.GITHUB: "/api/v3", Kind.GITLAB: "/api/v4", Kind.GITEA: "/api/v1"}
_TOKENS = {Kind.GITHUB: tokens.GITHUB, Kind.GITLAB: tokens.GITLAB, Kind.GITEA: tokens.GITEA}
_REPOSITORY = re.compile(r"(?!\.+/)[\w.+-]+(/(?!\.+(/|$))[\w.+-]+)+", re.ASCII)


def find_site(remote: Remote, given: Destination, env: Environment) -> Site:
    declared = list(_declared(env))
    server = _server(remote, given, declared)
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


def _server(remote: Remote, given: Destination, declared: list[_Server]) -> _Server:
    kind: Kind | None = Kind.GITEA if given.forge == Kind.FORGEJO else given.forge
    fitting = [each for each in declared if kind in (None, each.kind)]
    if given.api_url:
        api = _clean(given.api_url)
        same = (each for each in fitting if origin_of(each.api) == origin_of(api))
        if known := next(same, None):
            return replace(known, api=api)
        if kind := kind or _kind_of(api):
            return _Server(kind, api, _url_of(api))
    else:
        public_kind, public_url = _PUBLIC.get(remote.host or "", (None, None))
        url = public_url or remote.server
        for each in fitting:
            if url is None or split(url).hostname == split(each.url).hostname:
                return each
        if url and (kind := kind or public_kind):
            # Gitea's repositories have two parts, so the rest is the folder that it is served in.
            folder = remote.path.split("/")[:-2] if kind is Kind.GITEA and remote.url else []
            url = "/".join([url, *folder])
            return _Server(kind, _api_of(kind, url), url)
    raise PinguardError(
        f"cannot tell which forge the remote {remote.name} is on",
        hint="say so: --forge github|gitlab|gitea" + ("" if remote.host else " --api-url URL"),
    )


def _declared(env: Environment) -> Iterator[_Server]:
    """Gitea's and Forgejo's runners also set GitHub's variables, for their own server."""
    if found := _named(env, Kind.GITHUB, "GITHUB_API_URL", "GITHUB_SERVER_URL"):
        on_gitea = env.get("GITEA_ACTIONS") or _kind_of(found.api) is Kind.GITEA
        if on_gitea:
            found = replace(found, kind=Kind.GITEA, api=_api_of(Kind.GITEA, found.url))
        ref = env.get("GITHUB_REF", "")
        branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
        yield replace(
            found,
            token_variables=(*(tokens.GITEA if on_gitea else ()), *tokens.GITHUB),
            repository=env.get("GITHUB_REPOSITORY"),
            branch=env.get("GITHUB_BASE_REF") or branch,
        )
    if found := _named(env, Kind.GITLAB, "CI_API_V4_URL", "CI_SERVER_URL"):
        branch = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") or env.get("CI_COMMIT_BRANCH")
        yield replace(found, repository=env.get("CI_PROJECT_PATH"), branch=branch)
    for prefix in ("GITEA", "FORGEJO"):
        if found := _named(env, Kind.GITEA, f"{prefix}_API_URL", f"{prefix}_SERVER_URL"):
            yield replace(found, repository=env.get(f"{prefix}_REPOSITORY"))


def _named(env: Environment, kind: Kind, api_variable: str, url_variable: str) -> _Server | None:
    api, url = (env.get(name) and _clean(env[name]) for name in (api_variable, url_variable))
    if api:
        return _Server(kind, api, url or _url_of(api), _TOKENS[kind])
    return _Server(kind, _api_of(kind, url), url, _TOKENS[kind]) if url else None


def _clean(url: str) -> str:
    parts = split(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def _has_api_host(url: str) -> bool:
    """GitHub's own clouds serve their API from `api.HOST`."""
    host = (split(url).hostname or "").removeprefix("api.")
    return host == "github.com" or host.endswith(".ghe.com")


def _kind_of(api: str) -> Kind | None:
    kinds = (kind for kind, path in _API_PATHS.items() if api.endswith(path))
    return Kind.GITHUB if _has_api_host(api) else next(kinds, None)


def _api_of(kind: Kind, url: str) -> str:
    return url.replace("://", "://api.") if _has_api_host(url) else url + _API_PATHS[kind]


def _url_of(api: str) -> str:
    return api.replace("://api.", "://") if _has_api_host(api) else re.sub(r"/api/v\d$", "", api)


def _repository(remote: Remote, server: _Server) -> str:
    folder = split(server.url).path.strip("/")
    return remote.path.removeprefix(f"{folder}/") if remote.url else remote.path


def _usual_tokens(server: _Server, given: Destination) -> tuple[str, ...]:
    """As for `gh`, GITHUB_TOKEN is for GitHub's own clouds, unless the user names the API."""
    if server.kind is Kind.GITHUB and not _has_api_host(server.url):
        return (*tokens.GITHUB_ENTERPRISE, *(tokens.GITHUB if given.api_url else ()))
    return _TOKENS[server.kind]


def _token(variables: list[str], server: _Server, env: Environment) -> tuple[str, str]:
    for variable in variables:
        if token := env.get(variable, "").strip():
            if not re.fullmatch(r"[!-~]{1,4000}", token):
                raise PinguardError(f"{variable} holds something other than a token")
            return variable, token
    hint = f"set {' or '.join(variables[:2])}, or try --dry-run"
    if server.kind is Kind.GITLAB:
        hint += "; CI_JOB_TOKEN cannot open merge requests, so make a project access token"
    raise PinguardError(f"there is no token for {server.url}", hint=hint)
