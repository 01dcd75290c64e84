"""GPUs by the names under which they are sold."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from pinguard.data import table
from pinguard.model.gpu import Gpu
from pinguard.model.text import closest

_DATA_CENTER = {"data-center": True, "consumer": False}


def gpu_by_name(text: str) -> Gpu | None:
    words = _words(text)
    # Spacing varies: RTX5090, RTX 5090, MI 300X.
    prefixes = {"".join(words[:count]) for count in range(1, len(words) + 1)}
    matches = [
        (len(pattern), architecture, group)
        for name, architecture, group in _known()
        for pattern in ["".join(_words(name))]
        if any(fnmatchcase(prefix, pattern.replace("?", "[0-9]")) for prefix in prefixes)
    ]
    if not matches:
        return None
    _, architecture, group = max(matches)
    return Gpu(architecture, " ".join(text.split()), data_center=_DATA_CENTER.get(group))


def similar_name(text: str) -> str | None:
    names = {name.lower(): name for name, _, _ in _known() if "?" not in name}
    return names.get(closest(text.lower(), names) or "")


def _known() -> Iterator[tuple[str, str, str]]:
    for group, architectures in table("gpus")["names"].items():
        for architecture, names in architectures.items():
            yield from ((name, architecture, group) for name in names)


def _words(name: str) -> list[str]:
    filler = table("gpus")["filler"]
    return [word for word in re.findall(r"[a-z0-9?]+", name.lower()) if word not in filler]
