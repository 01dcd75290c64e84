"""What a build changes of the modules that its Python has beside the distributions."""

import re
from dataclasses import replace

from pinguard.data import table
from pinguard.model.build import Build
from pinguard.model.target import TKINTER, Target

_TK = "libtk8.6.so"
_PACKAGING = re.compile(r"(python[0-9.]*|py3)-(pip|setuptools|wheel|venv|dev|devel|full|distutils)")
_PART_OF_PYTHON = re.compile(r"python[0-9.]*-(minimal|stdlib|tk|tkinter|gdbm|is-.*)")
_BRINGS_MODULES = re.compile(r"(python[0-9.]*|py3|ros)-.*|software-properties-common|awscli")
_BRINGS_TK = re.compile(r"python[0-9.]*-(tk|full)|idle.*")
_SYSTEM_PYTHON = re.compile(r"python3[0-9.]*(-pip|-venv|-dev)?")


def may_have_tk(target: Target) -> bool:
    return _TK in target.ld_cache or any(doubt.reaches(_TK) for doubt in target.doubts)


def with_build_modules(target: Target, build: Build) -> Target:
    python = target.python
    packages = [each.name for each in build.os_packages if not each.removed]
    others = [
        name
        for name in filter(_BRINGS_MODULES.fullmatch, packages)
        if not (_PACKAGING.fullmatch(name) or _PART_OF_PYTHON.fullmatch(name))
    ]
    has_packaging = any(map(_PACKAGING.fullmatch, packages))
    is_system = build.python.provider in ("image", "os") and "PYTHON_VERSION" not in target.env
    if build.python.isolated:
        python = python if build.python.seeded else replace(python, seeded=frozenset())
    elif is_system and others:
        unlisted = f"the modules of the system package {others[0]} are not known"
        python = replace(python, unlisted=unlisted)
    elif is_system and has_packaging:
        seeded = table("image-packages")["seeded"]["system"].split()
        python = replace(python, seeded=python.seeded.union(seeded))
    is_debian = target.distro is not None and target.distro.installer == "apt"
    is_known = not (target.exact or python.unlisted or others or build.gaps)
    if is_debian and is_system and is_known and any(map(_SYSTEM_PYTHON.fullmatch, packages)):
        lacks = set(() if any(map(_BRINGS_TK.fullmatch, packages)) else TKINTER)
        if python.version.minor < 12 and not has_packaging:
            lacks.add("distutils")
        python = replace(python, lacks=frozenset(lacks))
    elif build.gaps or any(map(_BRINGS_TK.fullmatch, packages)) or may_have_tk(target):
        python = replace(python, lacks=frozenset())
    return replace(target, python=python)
