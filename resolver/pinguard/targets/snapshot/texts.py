"""Which small files are worth keeping from an image, and how much of each."""

import re
from collections.abc import Iterable
from functools import cache

from pinguard.data import table
from pinguard.facts.metadata import read_fields
from pinguard.model.text import redact
from pinguard.targets.exact.installed_files import is_editable, is_import_hook, record_paths
from pinguard.targets.tree.base import any_of

_PACKAGING = (
    *("METADATA", "RECORD", "PKG-INFO", "direct_url.json", "*.egg-info", "*.pth"),
    *("installed-files.txt", "requires.txt", "top_level.txt", "__init__.py"),
)
_FIELDS = ("name", "version", "requires-python", "requires-dist", "provides-extra")
_SITE_FOLDERS = ("/site-packages", "/dist-packages")


def is_wanted_text(path: str) -> bool:
    """Mostly by name: a hard-linked file may be stored under a path in an installer's cache."""
    folder, _, name = path.rpartition("/")
    top_level = name.endswith(".py") and (folder.endswith(_SITE_FOLDERS) or is_import_hook(name))
    return top_level or bool(_names().match(name))


def condense(name: str, content: bytes) -> bytes:
    """Without what is bulky, and without URLs' credentials."""
    if name == "ld.so.cache" or name.endswith(".py"):
        return content
    text = content.decode(errors="replace")
    if name == "RECORD":
        text = _lines(_quoted(path) for path in record_paths(text))
    elif name in ("METADATA", "PKG-INFO") or name.endswith(".egg-info"):
        fields = read_fields(text)
        text = _lines(f"{key}: {value}" for key in _FIELDS for value in fields.get(key, ()))
        text += _lines(f"classifier: {c}" for c in fields.get("classifier", ()) if " GPU " in c)
    elif name == "direct_url.json":
        text = '{"dir_info": {"editable": true}}' if is_editable(text) else "{}"
    return redact(text).encode()


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _quoted(path: str) -> str:
    return '"{}"'.format(path.replace('"', '""')) if "," in path or '"' in path else path


@cache
def _names() -> re.Pattern[str]:
    names = table("roots")["snapshot"]
    read = (rule["read-file"] for rule in table("rules")["rules"] if "read-file" in rule)
    by_rules = (path.rpartition("/")[2] for path in read)
    return any_of([*_PACKAGING, *names["texts"], *names["texts-anywhere"], *by_rules])
