"""Where an install command looks for packages."""

import re
from dataclasses import replace

from pinguard.dockerfile.knowledge import known
from pinguard.dockerfile.shell.arguments import Arguments
from pinguard.dockerfile.text import is_known
from pinguard.model.build import Indexes, Installer
from pinguard.project.options import cutoff, takes_first_index
from pinguard.project.reading import joined_indexes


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
    strategy = arguments.last("index-strategy")
    return Indexes(
        index_url=next(reversed(_urls(arguments, "index-url")), None),
        extra_index_urls=tuple(dict.fromkeys(extra)),
        no_index=arguments.has("no-index"),
        trusted_hosts=tuple(filter(is_known, arguments.values("trusted-host"))),
        first_match=installer is not Installer.PIP and takes_first_index(strategy),
        exclude_newer=cutoff(arguments.last("exclude-newer", "uploaded-prior-to") or ""),
    )


def over_configured(arguments: Arguments, typed: Indexes, configured: Indexes) -> Indexes:
    """uv's options come before the settings in its files."""
    decisive = typed if arguments.has("index-strategy") else configured
    both = joined_indexes(typed, configured, Installer.UV_PIP)
    return replace(both, first_match=decisive.first_match)


def obstacle_in(arguments: Arguments) -> str | None:
    """Why it cannot be told from here which releases a command with these options chooses."""
    if option := next(filter(arguments.has, known("uv.unfollowed")), None):
        return f"--{option} is not followed"
    indexes = read_indexes(arguments, Installer.PIP)
    pages = (url for url in _urls(arguments, "find-links") if re.match("(?i)https?://", url))
    for url in filter(None, (indexes.index_url, *indexes.extra_index_urls, *pages)):
        if not is_known(url) or not re.match("(?i)https?://", url):
            return f"only the build can reach its index, {url}"
    return None
