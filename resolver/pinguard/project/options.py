"""Values that a command line, a requirements file and uv's settings spell alike."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, time, timedelta, timezone
from urllib.parse import quote

from packaging.utils import canonicalize_name

from pinguard.model.build import Indexes

_AMOUNT = (
    r"(\d+) *(w(?:eeks?|ks?)?|d(?:ays?)?|h(?:ours?|rs?)?|m(?:inutes?|ins?)?|s(?:econds?|ecs?)?)"
)
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}


def package_names(values: Iterable[str]) -> frozenset[str]:
    """Parse `--no-binary` or `--only-binary`, where `:none:` clears the names before it."""
    names: set[str] = set()
    for name in re.findall(r"[^,\s]+", ",".join(values)):
        names = set() if name == ":none:" else names | {canonicalize_name(name)}
    return frozenset(names)


def cutoff(text: str) -> datetime | None:
    """Parse `--exclude-newer`: a date, or a span before now. None for anything else.

    A bare date includes that whole day, as in uv, but in UTC wherever it is run.
    """
    try:
        if span := _span(text):
            sys.audit("pinguard.expires", 0)  # The cut-off moves with the clock.
            return datetime.now(timezone.utc) - span
        if len(text) > len("2025-01-31"):
            moment = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
        else:
            moment = datetime.combine(date.fromisoformat(text), time.min) + timedelta(days=1)
    except OverflowError:
        moment = datetime.max
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc)


def _span(text: str) -> timedelta | None:
    """`7 days`, `1w 2d`, or ISO 8601's `P7D` and `PT12H`. uv refuses months and years."""
    text = text.strip().lower()
    if re.fullmatch(r"p(\d+[wd])*(t(\d+[hms])+)?", text):
        text = text[1:].replace("t", "")
    if not re.fullmatch(rf"({_AMOUNT},? *)+(ago)?", text):
        return None
    seconds = (int(count) * _SECONDS[unit[0]] for count, unit in re.findall(_AMOUNT, text))
    return timedelta(seconds=sum(seconds))


def package_cutoffs(entries: Iterable[str]) -> tuple[tuple[str, datetime | None], ...]:
    """Parse `--exclude-newer-package NAME=DATE`, where `false` lifts the general cut-off."""
    pairs = (entry.partition("=")[::2] for entry in entries)
    return tuple((canonicalize_name(name), cutoff(value)) for name, value in pairs)


def with_strategy(indexes: Indexes, strategy: str | None) -> Indexes:
    """Apply uv's `--index-strategy`."""
    is_first = (strategy or "first-index") == "first-index"
    return replace(indexes, first_match=is_first, strategy=None if is_first else strategy)


def with_index_login(url: str, name: str, env: Mapping[str, str]) -> str:
    """uv takes a named index's login from UV_INDEX_<NAME>_USERNAME and _PASSWORD."""
    prefix = f"UV_INDEX_{re.sub('[^A-Z0-9]', '_', name.upper())}"
    # "\0" stands for a build secret, which pinguard's own environment may hold.
    known = {**os.environ, **{key: value for key, value in env.items() if "\0" not in value}}
    login = [known.get(f"{prefix}_{part}", "") for part in ("USERNAME", "PASSWORD")]
    if not (name and any(login) and re.match(r"(?i)https?://[^/@]*(/|$)", url)):
        return url
    return url.replace("://", f"://{':'.join(quote(part, safe='') for part in login)}@", 1)
