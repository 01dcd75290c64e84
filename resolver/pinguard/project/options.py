"""Values that a command line, a requirements file and uv's settings spell alike."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

from packaging.utils import canonicalize_name


def package_names(values: Iterable[str]) -> frozenset[str]:
    """Of `--no-binary` and its kin, where `:none:` takes back what came before it."""
    names: set[str] = set()
    for name in re.findall(r"[^,\s]+", ",".join(values)):
        names = set() if name == ":none:" else names | {canonicalize_name(name)}
    return frozenset(names)


def cutoff(text: str) -> datetime | None:
    """Of `--exclude-newer`. None for a span such as "1 week", which moves with the build's day."""
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
        if len(text) == len("2025-01-31"):
            moment += timedelta(days=1)  # A bare date includes that day.
    except (ValueError, OverflowError):
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def takes_first_index(strategy: str | None) -> bool:
    """Of `--index-strategy`. The other two go on to the next index for a release that fits."""
    return (strategy or "first-index") == "first-index"
