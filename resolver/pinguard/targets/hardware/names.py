"""GPUs by the names under which they are sold."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from pinguard.data import table
from pinguard.model.gpu import Gpu

_DATA_CENTER = {"data-center": True, "consumer": False}


def gpu_by_name(text: str) -> Gpu | None:
    # People write a count before it, as in 8xH100, and leave out the RTX.
    words = _words(re.sub(r"(?i)^\s*[0-9]{1,2}\s?x", "", text))
    words = ["rtx", *words] if words and re.fullmatch("[2-5]0[5-9]0", words[0]) else words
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


def similar_names(text: str) -> list[str]:
    from difflib import get_close_matches  # Only a mistake needs it.

    names = {"".join(_words(name)): name.replace("?", "x") for name, _, _ in _known()}
    words = _words(text)
    # What follows the model, such as SXM4-80GB, would hide the likeness.
    starts = ("".join(words[:count]) for count in range(min(len(words), 3), 0, -1))
    nearest = next(filter(None, (get_close_matches(start, names, 3, 0.6) for start in starts)), [])
    return [names[each] for each in nearest]


def _known() -> Iterator[tuple[str, str, str]]:
    for group, architectures in table("gpus")["names"].items():
        for architecture, names in architectures.items():
            yield from ((name, architecture, group) for name in names)


def _words(name: str) -> list[str]:
    filler = table("gpus")["filler"]
    return [word for word in re.findall(r"[a-z0-9?]+", name.lower()) if word not in filler]
