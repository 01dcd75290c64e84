"""The solve, by py-rattler. This is the only module that imports the `conda` extra."""

import asyncio
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import datetime, timedelta
from multiprocessing.pool import ThreadPool
from tempfile import TemporaryDirectory
from typing import Any

import rattler
from rattler import exceptions
from rattler.networking.middleware import AddHeadersMiddleware, RetryMiddleware

from pinguard.conda.channels import MIRROR_HINT, channel_urls, require_answer, without_token
from pinguard.model.conda import SUBDIRS, CondaSettings, CondaSpec, CondaStep
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.model.target import Target
from pinguard.net.client import Client
from pinguard.net.urls import split
from pinguard.project.reading import unique
from pinguard.wheels.cache.store import REPODATA, cache_folder

SOLVE_TIMEOUT = 60
DOWNLOAD_TIMEOUT = 120

_ANY_KERNEL = "6.8"
_UNSOLVABLE = (exceptions.SolverError, exceptions.InvalidChannelError, exceptions.InvalidUrlError)


def solve(
    steps: Sequence[CondaStep], target: Target, client: Client, before: datetime | None
) -> list[str]:
    """The URLs of the packages. Like conda, a step keeps what earlier ones chose if it can."""
    records: list[Any] = []
    asked: dict[str, list[str]] = {}
    for step in steps:
        specs = step.specs_for(target.arch)
        named = (spec.text.partition("::")[0] for spec in specs if "::" in spec.text)
        names = (*(step.settings.channels or ()), *named)
        urls = unique(url for name in names for url in channel_urls(name, step.settings))
        for url in () if client.offline else urls:
            require_answer(client, url)
        asked |= {spec.name: [] for spec in specs}
        for spec in specs:
            asked[spec.name].append(_match_spec(spec, step.settings, client))
        wanted = [text for texts in asked.values() for text in texts]
        records = _solve(step, wanted, urls, records, target, client, before)
    return sorted(record.url for record in records)


def _match_spec(spec: CondaSpec, settings: CondaSettings, client: Client) -> str:
    channel, _, rest = spec.text.rpartition("::")
    urls = channel_urls(channel, settings) if channel else []
    text = f"{client.logins.take(urls[0])}::{rest}" if len(urls) == 1 else rest
    try:
        rattler.MatchSpec(text)
    except exceptions.InvalidMatchSpecError:
        raise PinguardError(f"{rest!r} is not a conda package spec", source=spec.source) from None
    return text


def _solve(
    step: CondaStep,
    specs: Sequence[str],
    urls: Sequence[str],
    installed: list[Any],
    target: Target,
    client: Client,
    before: datetime | None,
) -> list[Any]:
    urls = [client.logins.take(url) for url in urls]
    priority = rattler.ChannelPriority
    # Its cache holds each channel's URL, so one with a token is not kept.
    is_secret = any(url != without_token(url) for url in urls)
    with TemporaryDirectory() if is_secret else nullcontext(cache_folder() / REPODATA) as folder:
        solving = rattler.solve(
            urls,
            specs,
            gateway=_gateway(folder, urls, client),
            platforms=[rattler.Subdir(SUBDIRS[target.arch]), rattler.Subdir("noarch")],
            locked_packages=installed,
            virtual_packages=_virtual_packages(target, step.cuda),
            timeout=timedelta(seconds=SOLVE_TIMEOUT),
            channel_priority=priority.Strict if step.settings.strict else priority.Flexible,
            exclude_newer=before,
            timestamp_policy="allow-missing",
            channel_relations="disabled",
            add_pip_as_python_dependency=step.adds_pip,
        )
        try:
            with ThreadPool(1) as thread:  # The caller's may have a loop already, as in a notebook.
                return list(thread.apply(asyncio.run, [solving]))
        except _UNSOLVABLE as error:
            cause = " ".join(str(error).split())
            raise PinguardError(f"py-rattler found no solution: {cause}") from None
        except exceptions.GatewayError as error:
            hint = "run once without --offline" if client.offline else MIRROR_HINT
            raise UnreachableError(f"a channel could not be read: {error}", hint=hint) from None


def _gateway(folder: Any, urls: Sequence[str], client: Client) -> "rattler.Gateway":
    def login(host: str, path: str) -> dict[str, str] | None:
        own = (url for url in urls if split(url).hostname == host)
        url = next((url for url in own if path.startswith(f"{split(url).path}/")), None)
        found = client.logins.find(url) if url else None
        return {"Authorization": found.header} if found else None

    middlewares: list[Any] = [RetryMiddleware(2), AddHeadersMiddleware(login)]
    action: Any = "force-cache-only" if client.offline else "cache-or-fetch"
    return rattler.Gateway(
        folder,
        rattler.SourceConfig(cache_action=action),
        client=rattler.Client(middlewares, timeout=DOWNLOAD_TIMEOUT),
    )


def _virtual_packages(target: Target, cuda: str | None) -> list["rattler.GenericVirtualPackage"]:
    versions = {"__unix": "0", "__linux": _ANY_KERNEL, "__archspec": "1"}
    versions |= {"__glibc": str(target.libc.version)} if target.libc.family == "glibc" else {}
    versions |= {"__cuda": cuda} if cuda else {}
    return [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name),
            rattler.Version(version),
            rattler.BuildString(target.arch if name == "__archspec" else "0"),
        )
        for name, version in versions.items()
    ]
