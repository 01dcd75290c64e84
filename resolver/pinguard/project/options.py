"""Values that a command line, a requirements file and uv's settings spell alike."""

import re
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone

from packaging.utils import canonicalize_name


def package_names(values: Iterable[str]) -> frozenset[str]:
    """Parse `--no-binary` or `--only-binary`, where `:none:` clears the names before it."""
    names: set[str] = set()
    for name in re.findall(r"[^,\s]+", ",".join(values)):
        names = set() if name == ":none:" else names | {canonicalize_name(name)}
    return frozenset(names)


def cutoff(text: str) -> datetime | None:
    """Parse `--exclude-newer`. None for what is no date, such as the span "1 week".

    A bare date includes that whole day, as in uv, but in UTC wherever it is run.
    """
    try:
        if len(text) > len("2025-01-31"):
            moment = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
        else:
            moment = datetime.combine(date.fromisoformat(text), time.min) + timedelta(days=1)
    except OverflowError:
        moment = datetime.max
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc)


def takes_first_index(strategy: str | None) -> bool:
    """Parse `--index-strategy`. uv's other strategies also look in the later indexes."""
    return (strategy or "first-index") == "first-index"
