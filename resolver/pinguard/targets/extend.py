"""Lay what a build adds over its base image, described or exact."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pinguard.model.build import Build
from pinguard.model.target import Target, UnknownLibraries
from pinguard.targets.described.pythons import choose_python
from pinguard.targets.described.remarks import add_unknown_libraries, set_env
from pinguard.targets.os_packages.install import install_packages

_VARIABLE = re.compile(r"\$\{(\w+)(?::?([-+])((?:[^{}]|\{[^{}]*\})*))?\}")


def extend(target: Target, build: Build) -> Target:
    target = install_packages(target, build.os_packages)
    target = choose_python(target, build.python)
    base = target.env
    target = set_env(target, {name: _expand(value, base) for name, value in build.env.items()})
    if build.library_folders:
        # The cache comes just before these, and no one can list a folder that is yet to be filled.
        added = (_expand(folder, base) for folder in build.library_folders)
        target = replace(target, default_folders=(*added, *target.default_folders))
    for gap in build.gaps:
        if gap.system_libraries or gap.gpu_libraries:
            target = add_unknown_libraries(
                target,
                UnknownLibraries(gap.reason, gap.source, gap.gpu_libraries, only=gap.library),
            )
    return target


def _expand(value: str, base: Mapping[str, str]) -> str:
    def substitute(match: re.Match[str]) -> str:
        name, operator, word = match.groups()
        known = base.get(name, "")
        if operator == "+":
            return _expand(word, base) if known else ""
        return known or _expand(word or "", base)

    return _VARIABLE.sub(substitute, value)
