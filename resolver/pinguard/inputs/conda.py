"""A file of conda's or pixi's as an input: one build for each environment."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pinguard.dockerfile.commands.conda import python_named
from pinguard.model.build import Build, PythonChoice
from pinguard.model.conda import CondaEnvironment, CondaStep
from pinguard.project.conda.files import read_conda_file
from pinguard.project.conda.locks import read_pixi_lock
from pinguard.project.conda.pixi import DEFAULT, PixiWorkspace, find_manifest
from pinguard.project.reading import Reading, choose
from pinguard.project.requirements import read_requirements
from pinguard.project.text import shown, source_of
from pinguard.project.view import View, folder_of, lines_of, seen_path
from pinguard.project.yaml_document import read_yaml

_PREFIX = "/opt/conda/envs/env"
"""The file does not say where the environment will be, and nothing depends on that."""
_FOR_GPUS = re.compile(r"gpu|cuda|cu\d|rocm")


def read_conda(path: Path, groups: Sequence[str]) -> list[Build]:
    """`groups` are pixi's environments, or the categories of a conda-lock.yml."""
    seen, view = seen_path(path, None), View(cwd=path.parent)
    if path.suffix.lower() == ".toml":
        return _workspace(path, folder_of(seen), view, groups)
    if path.name.lower() == "pixi.lock":
        if manifest := find_manifest(folder_of(seen), view):
            return _workspace(manifest, folder_of(seen), view, groups)
        root = read_yaml(lines_of(path))
        names = _chosen(list(root["environments"].fields) or [DEFAULT], groups, path)
        return [_build(*read_pixi_lock(root, view, name), _label(path, name)) for name in names]
    file = read_conda_file(path.name, lines_of(path), view, groups)
    wheels = file.locked or Reading()
    if file.pip_lines:
        wheels = read_requirements(file.pip_lines, env=os.environ, seen_as=seen, cwd=path.parent)
        wheels = replace(wheels, step=replace(wheels.step, upgrade=True))  # As conda runs pip.
    # It is made on the machine that runs it, so conda sees the driver.
    return [_build(replace(file.step, cuda=None), wheels, shown(path))]


def _workspace(manifest: Path, folder: str, view: View, groups: Sequence[str]) -> list[Build]:
    workspace = PixiWorkspace(manifest, folder, view)
    names = _chosen(workspace.environments, groups, manifest)
    return [_build(*workspace.read(name), _label(manifest, name)) for name in names]


def _label(path: Path, environment: str) -> str:
    return shown(path) if environment == DEFAULT else f"{shown(path)} ({environment})"


def _chosen(names: Sequence[str], groups: Sequence[str], path: Path) -> list[str]:
    """Most of the other environments are for tests and tools."""
    if groups:
        chosen = choose("environment", groups, names, source_of(path))
        return [name for name in names if name in chosen]
    return [name for name in names if name == DEFAULT or _FOR_GPUS.search(name)] or [*names]


def _build(step: CondaStep, wheels: Reading, name: str) -> Build:
    python = PythonChoice(python_named(step.specs), "conda", _PREFIX, True, step.source)
    steps = (wheels.step,) if wheels.step.demands else ()
    return Build(steps, python=python, gaps=wheels.gaps, name=name, conda=CondaEnvironment((step,)))
