"""What a library's name tells about it."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from pinguard.data import table
from pinguard.model.patterns import matches

_SHARED_OBJECT = re.compile(r"\.so(\.[0-9][0-9A-Za-z_.-]*)?$")
_NOT_CODE = re.compile(r"\.(py[ci]?|debug|dbg|txt|json|hmac|sig|sha256|gz|xz|zst)$")


class Toolkit(NamedTuple):
    vendor: str
    """`CUDA` or `ROCm`."""
    major: int

    def __str__(self) -> str:
        return f"{self.vendor} {self.major}"


def is_shared_object(path: str) -> bool:
    return ".so" in path and bool(_SHARED_OBJECT.search(path)) and not _NOT_CODE.search(path)


def stem(soname: str) -> str:
    """`libcublas` for `libcublas.so.13`."""
    return soname.rpartition("/")[2].partition(".so")[0]


@lru_cache(maxsize=4096)
def is_driver(soname: str) -> bool:
    """The container runtime injects these, so no image has them."""
    return matches(stem(soname), _patterns("driver"))


@lru_cache(maxsize=4096)
def gpu_vendor(soname: str) -> str | None:
    """`CUDA` or `ROCm`, for the libraries that the catalogue lists completely."""
    name = stem(soname)
    return next((vendor for vendor in ("CUDA", "ROCm") if matches(name, _patterns(vendor))), None)


def toolkit_of(soname: str) -> Toolkit | None:
    """The toolkit major that a soname reveals. Many are shared between majors."""
    vendor = gpu_vendor(soname)
    number = soname.partition(".so.")[2].partition(".")[0]
    if vendor is None or not (number.isascii() and number.isdigit()):
        return None
    facts = table("sonames")[vendor]
    name = stem(soname)
    if name in facts["numbered-by-major"]:
        return Toolkit(vendor, int(number))
    major = facts["numbered-apart"].get(name, {}).get(number)
    return Toolkit(vendor, major) if major else None


@cache
def _patterns(group: str) -> tuple[str, ...]:
    return tuple(table("sonames")[group]["names"])
