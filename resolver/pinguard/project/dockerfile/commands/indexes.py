"""Where an install command looks for packages."""

import re

from pinguard.model.build import Indexes, Installer
from pinguard.project.dockerfile.commands.arguments import Arguments
from pinguard.project.dockerfile.knowledge import known
from pinguard.project.dockerfile.text import is_known
from pinguard.project.options import cutoff, takes_first_index


def without_unknown_login(url: str) -> str:
    """Without the build's secret a server may still answer, from a keyring or to anyone."""
    return re.sub(r"(?<=://)[^/\0]*\0[^/]*@", "", url)


def _urls(arguments: Arguments, *options: str) -> list[str]:
    # uv lets an index have a name: --index name=URL.
    return [
        re.sub(r"^[\w-]+=", "", without_unknown_login(url)) for url in arguments.values(*options)
    ]


def read_indexes(arguments: Arguments, installer: Installer) -> Indexes:
    extra = _urls(arguments, "index", "extra-index-url")
    if backend := arguments.last("torch-backend"):
        extra.insert(0, known("uv.torch_index").format(backend))
    strategy = arguments.last("index-strategy")
    return Indexes(
        index_url=next(reversed(_urls(arguments, "index-url")), None),
        extra_index_urls=tuple(dict.fromkeys(extra)),
        no_index=arguments.has("no-index"),
        trusted_hosts=tuple(filter(is_known, arguments.values("trusted-host"))),
        first_match=installer is not Installer.PIP and takes_first_index(strategy),
        exclude_newer=cutoff(arguments.last("exclude-newer", "uploaded-prior-to") or ""),
    )


def index_obstacle(arguments: Arguments) -> str | None:
    """Why it cannot be told from here what those indexes offer."""
    if arguments.last("torch-backend") == "auto":
        return "--torch-backend=auto depends on the machine that builds"
    indexes = read_indexes(arguments, Installer.PIP)
    pages = (url for url in _urls(arguments, "find-links") if re.match("(?i)https?://", url))
    for url in filter(None, (indexes.index_url, *indexes.extra_index_urls, *pages)):
        if not is_known(url) or not re.match("(?i)https?://", url):
            return f"only the build can reach its index, {url}"
    return None
