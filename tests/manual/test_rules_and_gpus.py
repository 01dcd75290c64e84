"""The examples of the pages about rules and GPUs."""

import os
import shlex
import subprocess
import sys

import pytest

from pinguard.cli.main import main
from tests.kit import fatbins
from tests.kit.manual import examples, steps
from tests.kit.world import CUDA_13, library, module


def test_the_example_rules_apply(world):
    files = {
        "engine/core.so": module("core"),
        "engine/libgpu.so": library("libgpu.so", "libcudart.so.13"),
        "engine/build.py": 'cuda = "13.0"',
    }
    world.add("engine", files=files)
    (world.folder / "pinguard.toml").write_text(examples("configuration.md#rules", "toml")[0])
    (finding,) = world.check("engine").findings
    assert finding.missing == ("libcublas.so.13", "libcudart.so.13")
    assert not world.check("engine", image=CUDA_13).findings


@pytest.mark.parametrize(("built_for", "code"), [((90, 120), 0), ((90,), 1)])
def test_the_gpu_example_checks_both_gpus(world, monkeypatch, built_for, code):
    kernels = fatbins.library(nv=fatbins.container(*(f"sm_{each}" for each in built_for)))
    world.add("kernels", files={"kernels/libkernels.so": kernels})
    (_, dockerfile), (command, _) = steps(examples("check-gpus.md", "console")[0])
    (world.folder / "gpu.Dockerfile").write_text(dockerfile)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(world.wheels))
    assert main(shlex.split(command)[1:]) == code


@pytest.mark.parametrize(
    ("gpu", "result"), [("9.0, H100", "passed"), ("8.0, A100", "skipped"), ("12.0, RTX", "skipped")]
)
def test_the_example_test_runs_only_on_a_gpu_that_suits_it(tmp_path, gpu, result):
    row = gpu.replace(", ", ", 570.133.20, ")
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho 'GPU-1, {row}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    (tmp_path / "test_example.py").write_text(examples("use-from-python.md", "python")[0])
    env = {**os.environ, "PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "0"}
    command = [sys.executable, "-m", "pytest", "-q"]
    assert f"1 {result}" in subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
