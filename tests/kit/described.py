"""Described targets in a line, and what the loader would find on one."""

from pinguard.model.build import Build, OsPackage, PythonChoice
from pinguard.model.elf import Unread
from pinguard.model.source import Source
from pinguard.targets.catalogue import describe
from pinguard.targets.extend import extend


def image(name, *, arch=None, facts=(), **python):
    return describe(name, arch=arch, python=PythonChoice(**python), facts=facts)


def install(target, names, *, installer="apt", recommends=False):
    """A name that ends in `-` is removed, as apt reads it."""
    packages = [
        OsPackage(n.removesuffix("-"), installer, Source("Dockerfile", 3), recommends, n[-1] == "-")
        for n in names.split()
    ]
    return extend(target, Build(os_packages=tuple(packages)))


def find(target, soname):
    cached = [target.ld_cache[soname]] if soname in target.ld_cache else []
    paths = [f"{folder}/{soname}" for folder in target.python.rpath] + cached
    paths += [f"{folder}/{soname}" for folder in target.default_folders]
    return next(filter(None, map(target.files.library, paths)), None)


def state(target, soname):
    found = find(target, soname)
    if found is None:
        return "absent"
    return "unsure" if isinstance(found.facts, Unread) else "there"
