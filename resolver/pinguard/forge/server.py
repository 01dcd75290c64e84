"""Which server a forge runs on: by the git remote, the flags, and the variables of a CI job."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum

from pinguard.forge import tokens
from pinguard.model.errors import PinguardError
from pinguard.net.urls import is_remote, origin_of, split

_SSH_URL = re.compile(r"(?:ssh|git|git\+ssh)://(?:[^/]*@)?([^/:]+)(?::[0-9]*)?/(.*)")
# One letter before the colon is a Windows drive.
_SCP_STYLE = re.compile(r"(?:[^/]*@)?([^/:]{2,}):(?!//)(.*)")


@dataclass(frozen=True)
class Remote:
    name: str
    host: str | None = None
    """None for a folder."""
    path: str = ""
    """`owner/name`, after any folder under which the forge is served."""
    url: str | None = None
    """Without credentials. Only for HTTP."""

    @property
    def server(self) -> str | None:
        if self.url:
            parts = split(self.url)
            return f"{parts.scheme}://{parts.netloc}"
        return self.host and f"https://{self.host}"


def parse_remote(name: str, address: str) -> Remote:
    if is_remote(address):
        parts = split(address)
        url = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        return Remote(name, parts.hostname, _repository_path(parts.path), url)
    if found := _SSH_URL.fullmatch(address) or _SCP_STYLE.fullmatch(address):
        return Remote(name, found[1].lower(), _repository_path(found[2]))
    return Remote(name)


def _repository_path(path: str) -> str:
    return path.strip("/").removesuffix(".git")


class ForgeKind(str, Enum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"
    FORGEJO = "forgejo"


@dataclass(frozen=True)
class Server:
    kind: ForgeKind
    api: str
    url: str
    token_variables: tuple[str, ...] = ()
    repository: str | None = None
    branch: str | None = None
    """The branch that a CI job runs for."""


_GITHUB_COM = "https://github.com"
_PUBLIC = {
    "github.com": (ForgeKind.GITHUB, _GITHUB_COM),
    "ssh.github.com": (ForgeKind.GITHUB, _GITHUB_COM),
    "gitlab.com": (ForgeKind.GITLAB, "https://gitlab.com"),
    "altssh.gitlab.com": (ForgeKind.GITLAB, "https://gitlab.com"),
    "gitea.com": (ForgeKind.GITEA, "https://gitea.com"),
    "codeberg.org": (ForgeKind.GITEA, "https://codeberg.org"),
}
_API_PATHS = {ForgeKind.GITHUB: "/api/v3", ForgeKind.GITLAB: "/api/v4", ForgeKind.GITEA: "/api/v1"}
TOKEN_VARIABLES = {
    ForgeKind.GITHUB: tokens.GITHUB,
    ForgeKind.GITLAB: tokens.GITLAB,
    ForgeKind.GITEA: tokens.GITEA,
}


def find_server(
    remote: Remote, forge: ForgeKind | None, api_url: str | None, declared: list[Server]
) -> Server:
    kind: ForgeKind | None = ForgeKind.GITEA if forge == ForgeKind.FORGEJO else forge
    fitting = [each for each in declared if kind in (None, each.kind)]
    if api_url:
        api = _clean(api_url)
        same = (each for each in fitting if origin_of(each.api) == origin_of(api))
        if known := next(same, None):
            return replace(known, api=api)
        if kind := kind or _kind_of(api):
            return Server(kind, api, _url_of(api))
    else:
        public_kind, public_url = _PUBLIC.get(remote.host or "", (None, None))
        url = public_url or remote.server
        for each in fitting:
            if url is None or split(url).hostname == split(each.url).hostname:
                return each
        if url and (kind := kind or public_kind):
            # A Gitea repository is OWNER/NAME, so what comes before is the server's sub-path.
            folder = remote.path.split("/")[:-2] if kind is ForgeKind.GITEA and remote.url else []
            url = "/".join([url, *folder])
            return Server(kind, _api_of(kind, url), url)
    raise PinguardError(
        f"cannot tell which forge the remote {remote.name} is on",
        hint="say so: --forge github|gitlab|gitea" + ("" if remote.host else " --api-url URL"),
    )


def declared_servers(env: Mapping[str, str]) -> Iterator[Server]:
    """Gitea's and Forgejo's runners also set GitHub's variables, for their own server."""
    if found := _named(env, ForgeKind.GITHUB, "GITHUB_API_URL", "GITHUB_SERVER_URL"):
        on_gitea = env.get("GITEA_ACTIONS") or _kind_of(found.api) is ForgeKind.GITEA
        if on_gitea:
            found = replace(found, kind=ForgeKind.GITEA, api=_api_of(ForgeKind.GITEA, found.url))
        ref = env.get("GITHUB_REF", "")
        branch = ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None
        yield replace(
            found,
            token_variables=(*(tokens.GITEA if on_gitea else ()), *tokens.GITHUB),
            repository=env.get("GITHUB_REPOSITORY"),
            branch=env.get("GITHUB_BASE_REF") or branch,
        )
    if found := _named(env, ForgeKind.GITLAB, "CI_API_V4_URL", "CI_SERVER_URL"):
        branch = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_NAME") or env.get("CI_COMMIT_BRANCH")
        yield replace(found, repository=env.get("CI_PROJECT_PATH"), branch=branch)
    for prefix in ("GITEA", "FORGEJO"):
        if found := _named(env, ForgeKind.GITEA, f"{prefix}_API_URL", f"{prefix}_SERVER_URL"):
            yield replace(found, repository=env.get(f"{prefix}_REPOSITORY"))


def _named(
    env: Mapping[str, str], kind: ForgeKind, api_variable: str, url_variable: str
) -> Server | None:
    api, url = (env.get(name) and _clean(env[name]) for name in (api_variable, url_variable))
    if api:
        return Server(kind, api, url or _url_of(api), TOKEN_VARIABLES[kind])
    return Server(kind, _api_of(kind, url), url, TOKEN_VARIABLES[kind]) if url else None


def _clean(url: str) -> str:
    parts = split(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"


def has_api_host(url: str) -> bool:
    """GitHub's own clouds serve their API from `api.HOST`."""
    host = (split(url).hostname or "").removeprefix("api.")
    return host == "github.com" or host.endswith(".ghe.com")


def _kind_of(api: str) -> ForgeKind | None:
    kinds = (kind for kind, path in _API_PATHS.items() if api.endswith(path))
    return ForgeKind.GITHUB if has_api_host(api) else next(kinds, None)


def _api_of(kind: ForgeKind, url: str) -> str:
    return url.replace("://", "://api.") if has_api_host(url) else url + _API_PATHS[kind]


def _url_of(api: str) -> str:
    return api.replace("://api.", "://") if has_api_host(api) else re.sub(r"/api/v\d$", "", api)
