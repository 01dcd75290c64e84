"""Paths in an image, which are POSIX paths on any host."""

import posixpath
import re


def is_within(path: str, folder: str) -> bool:
    return folder == "/" or path == folder or path.startswith(f"{folder}/")


def rebased(path: str, old: str, new: str) -> str:
    return absolute(new, path[len(old) :].lstrip("/"))


def absolute(folder: str, name: str) -> str:
    return "/" + posixpath.normpath(posixpath.join("/", folder, name)).lstrip("/")


def has_wildcard(path: str) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", path))


def url_name(url: str) -> str:
    return posixpath.basename(re.split("[?#]", url)[0].rstrip("/")) or "index.html"
