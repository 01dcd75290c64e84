"""The Python environments and packages that a `COPY --from` takes out of another stage."""

import re
from collections.abc import Iterator
from dataclasses import replace

from pinguard.dockerfile.image import Environment, Image, Install, gap
from pinguard.dockerfile.knowledge import is_one_of
from pinguard.dockerfile.pythons import choice_of, minor_in, system_environment
from pinguard.dockerfile.tree import is_within, rebased
from pinguard.model.source import Source

_PACKAGES = re.compile(r"(.*?)/lib(?:64)?(?:/python[^/]*(?:/(?:site|dist)-packages)?)?(?:/\*)?")
_SYSTEM_PREFIX = re.compile(r"/|/usr(/local)?|/opt(/conda|/venv)?")


def carry(image: Image, other: Image, path: str, target: str, source: Source) -> bool:
    """Bring along the installs whose files lie under `path`, and say whether there were any."""
    homes = {
        prefix: rebased(prefix, path, target)
        for prefix in other.environments
        if is_within(prefix, path)
    }
    for old, new in homes.items():
        python = other.environments[old].python
        python = replace(python, version=python.version or other.base_python, prefix=new)
        image.environments[new] = Environment(python)
    installs = list(_moved(image, other, homes, path, target))
    image.installs += [
        new for new in installs if not any(_same(new, old) for old in image.installs)
    ]
    carried = bool(installs or homes)
    if carried or is_one_of("python.environment_folders", path):
        # A script may have installed packages there. The libraries that it brought stay behind.
        image.gaps += [
            replace(unread, system_libraries=False, gpu_libraries=False)
            for unread in other.gaps
            if (unread.gpu_libraries or not unread.system_libraries) and unread not in image.gaps
        ]
        if not carried:
            image.gaps.append(gap(f"the packages in {path} come with {other.base}", source))
    return carried


def is_system_prefix(path: str) -> bool:
    return bool(_SYSTEM_PREFIX.fullmatch(path))


def _moved(
    image: Image, other: Image, homes: dict[str, str], path: str, target: str
) -> Iterator[Install]:
    for install in other.installs:
        if install.environment in homes and not install.folder:
            yield replace(install, environment=homes[install.environment])
        elif _lies_under(other, install, path):
            home = _destination(image, other, install, target)
            in_place = home.startswith("/") or is_system_prefix(_prefix_in(target))
            yield replace(install, environment=home, folder=None if in_place else target)


def _same(one: Install, other: Install) -> bool:
    return (one.environment, one.step, one.gaps) == (other.environment, other.step, other.gaps)


def _prefix_in(path: str) -> str:
    packages = _PACKAGES.fullmatch(path)
    return (packages[1] or "/") if packages else path.removesuffix("/*") or "/"


def _lies_under(image: Image, install: Install, path: str) -> bool:
    if install.folder:
        return is_within(install.folder, path) or is_within(_prefix_in(path), install.folder)
    if install.environment.startswith("/"):
        return _prefix_in(path) == install.environment
    if _prefix_in(path) in image.environments or re.fullmatch(r"(/usr)?/lib(64)?(/\*)?", path):
        return False
    return is_system_prefix(_prefix_in(path))


def _destination(image: Image, other: Image, install: Install, target: str) -> str:
    if _prefix_in(target) in image.environments:
        return _prefix_in(target)
    python = choice_of(other, install.environment)
    return system_environment(image, minor_in(target) or python.version or other.base_python)
