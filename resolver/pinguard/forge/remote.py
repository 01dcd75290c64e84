"""The address of a git remote."""

import re
from dataclasses import dataclass

from pinguard.net.urls import is_remote, split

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
        return Remote(name, parts.hostname, _repository(parts.path), url)
    if found := _SSH_URL.fullmatch(address) or _SCP_STYLE.fullmatch(address):
        return Remote(name, found[1].lower(), _repository(found[2]))
    return Remote(name)


def _repository(path: str) -> str:
    return path.strip("/").removesuffix(".git")
