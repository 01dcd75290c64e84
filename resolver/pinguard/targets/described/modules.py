"""What a target's Python can import besides the distributions that are read."""

import re
from dataclasses import replace

from packaging.version import Version

from pinguard.model.build import Build
from pinguard.model.target import Target

_TOOLS = frozenset({"pip", "setuptools", "wheel", "packaging"})
"""wheel has required packaging since 0.46."""
_TK = "libtk8.6.so"
_LAST_IMAGE_WITH_SETUPTOOLS = Version("3.12.5")
_PACKAGING = re.compile(r"python[0-9.]*-(pip|setuptools|wheel|venv|dev|devel|full|distutils)")
_PART_OF_PYTHON = re.compile(r"(lib)?python[0-9.]*(-(minimal|stdlib|tk|tkinter|gdbm|is-.*))?")
_PYTHON_PACKAGE = re.compile(r"(python[0-9.]*|py3)-.*|ros-.*")


def with_own_modules(target: Target, build: Build) -> Target:
    """Where it cannot be told whether a tool is there, it counts as there."""
    python = target.python
    packages = [each.name for each in build.os_packages if not each.removed]
    if build.python.provider == "conda" or (not target.exact and "conda" in python.prefix):
        python = replace(python, seeded=_TOOLS, unlisted="conda's packages are not known")
    elif build.python.isolated:
        seeds = {"pip", "setuptools"} if python.version.minor < 12 else {"pip"}
        python = replace(python, seeded=frozenset(seeds if build.python.seeded else ()))
    elif _is_official(target):
        patch = (*python.version.release, 99)[:3]
        has_all = patch <= _LAST_IMAGE_WITH_SETUPTOOLS.release
        python = replace(python, seeded=_TOOLS if has_all else frozenset({"pip"}))
    else:
        has_tools = not target.exact or any(map(_PACKAGING.fullmatch, packages))
        tools = _TOOLS if has_tools else frozenset()
        python = replace(python, seeded=tools, unlisted=python.unlisted or _unlisted(target, build))
    return replace(target, python=replace(python, lacks=_split_off(target, build, packages)))


def _is_official(target: Target) -> bool:
    site = f"/usr/local/lib/python{target.python.minor}/site-packages"
    is_own = bool(re.search(r"(^|/)python(:|@|$)", target.name))
    return not target.exact and is_own and site in target.python.site_packages


def _unlisted(target: Target, build: Build) -> str | None:
    lines = {each.source for each in build.os_packages} | {each.source for each in build.gaps}
    if any(not doubt.source or doubt.source not in lines for doubt in target.doubts):
        return "the image's own Python packages are not all known"
    for name in filter(_PYTHON_PACKAGE.fullmatch, (each.name for each in build.os_packages)):
        if not (_PACKAGING.fullmatch(name) or _PART_OF_PYTHON.fullmatch(name)):
            return f"the modules of the system package {name} are not known"
    return None


def _split_off(target: Target, build: Build, packages: list[str]) -> frozenset[str]:
    """Debian and Ubuntu ship tkinter and distutils apart. pip and venv bring distutils."""
    python = target.python
    if not (target.distro and target.distro.installer == "apt"):
        return frozenset()
    is_images_own = f"{target.env.get('PYTHON_VERSION')}.".startswith(f"{python.minor}.")
    if is_images_own and not target.exact and build.python.provider in ("image", "os"):
        # The slim images keep the module, and drop the Tk that it links.
        has_tk = _TK in target.ld_cache or any(each.reaches(_TK) for each in target.doubts)
        return frozenset(() if has_tk or build.gaps else ("tkinter", "_tkinter"))
    lacks = set()
    library = f"/usr/lib/python{python.minor}"
    if target.exact:
        if not (python.executable or "").startswith("/usr/bin/"):
            return frozenset()
        if any(n.startswith("_tkinter.") for n in target.files.names(f"{library}/lib-dynload")):
            return frozenset()
    elif not any(re.fullmatch(r"python3[.0-9]*(-pip|-venv|-dev)?", name) for name in packages):
        return frozenset()  # Nothing says where this Python comes from.
    elif build.python.provider not in ("image", "os") or "PYTHON_VERSION" in target.env:
        return frozenset()
    elif python.version.minor < 12 and not any(map(_PACKAGING.fullmatch, packages)):
        lacks.add("distutils")
    if not any(re.search(r"-(tk|full|pil\.imagetk|matplotlib)$|^idle", name) for name in packages):
        lacks |= {"tkinter", "_tkinter"}
    is_known = not (_unlisted(target, build) or any(s.system_libraries for s in build.gaps))
    return frozenset(lacks if is_known else ())
