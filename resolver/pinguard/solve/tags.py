"""The wheel tags that an installer accepts on a target, best first (PEP 425, 600 and 656)."""

from collections.abc import Iterator

from packaging.tags import Tag, compatible_tags, cpython_tags

from pinguard.model.target import Target

_LEGACY = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}


def tag_ranks(target: Target) -> dict[Tag, int]:
    python = target.python
    version = python.version.release[:2]
    interpreter = f"cp{version[0]}{version[1]}"
    abi = interpreter + ("t" if python.free_threaded else "m" if version < (3, 8) else "")
    platforms = [*_platforms(target), f"linux_{target.arch}"]
    tags = (
        *cpython_tags(version, [abi], platforms),
        *compatible_tags(version, interpreter, platforms),
    )
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(tags))}


def _platforms(target: Target) -> Iterator[str]:
    libc, arch = target.libc.version, target.arch
    if target.libc.family == "musl":
        yield from (f"musllinux_{libc.major}_{minor}_{arch}" for minor in range(libc.minor, -1, -1))
        return
    oldest = 5 if arch == "x86_64" else 17
    for minor in range(libc.minor, oldest - 1, -1):
        yield f"manylinux_{libc.major}_{minor}_{arch}"
        if minor in _LEGACY:
            yield f"{_LEGACY[minor]}_{arch}"
