"""Add what a Dockerfile installs and sets to its base image."""

import re
from collections.abc import Mapping
from dataclasses import replace

from pinguard.model.build import Build
from pinguard.model.target import Target
from pinguard.targets.described.conda import add_conda
from pinguard.targets.described.modules import with_build_modules
from pinguard.targets.described.notes import add_unknown_libraries, set_env
from pinguard.targets.described.pythons import choose_python
from pinguard.targets.os_packages.changes import install_packages

_VARIABLE = re.compile(r"\$\{(\w+)(?::?([-+])((?:[^{}]|\{[^{}]*\})*))?\}")


def extend(target: Target, build: Build) -> Target:
    target = install_packages(target, build.os_packages, build.removed_files)
    target = with_build_modules(choose_python(target, build.python), build)
    base = target.env
    target = set_env(target, {name: _expand(value, base) for name, value in build.env.items()})
    if build.conda:
        target = add_conda(target, build.conda)
    if build.library_folders:
        # The build's files cannot be listed for ld.so.cache, so search these right after it.
        added = (_expand(folder, base) for folder in build.library_folders)
        target = replace(target, default_folders=(*added, *target.default_folders))
    for step in build.gaps:
        if step.system_libraries or step.gpu_libraries:
            target = add_unknown_libraries(
                target, step.reason, step.source, gpu=step.gpu_libraries, only=step.library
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
