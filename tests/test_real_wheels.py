"""The main job, on the real index, with real installers as the judges of the written file."""

import json
import re
import subprocess
import sys

import pytest
from packaging.utils import canonicalize_name

import pinguard
from pinguard.api.settings import with_index_options
from pinguard.inputs.arguments import read_inputs
from pinguard.model.build import PythonChoice
from pinguard.solve.install import DryRun
from pinguard.solve.restrictions import Restrictions
from pinguard.targets.catalogue import describe
from pinguard.verdict.dependencies import Dependencies
from pinguard.verdict.rules import load_rules
from pinguard.wheels.repository import Repository
from tests.kit.world import CUDA_12, failures, versions

pytestmark = pytest.mark.index

THEN = "2025-08-08T23:59:59Z"


def uv_picks(requirements, *options):
    command = [sys.executable, "-m", "uv", "pip", "compile", "-", "--quiet", "--no-config"]
    command += ["--python-version=3.12.12", "--python-platform=x86_64-manylinux_2_39"]
    command += ["--python", sys.executable, *options]
    done = subprocess.run(command, input="\n".join(requirements), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = re.findall(r"(?m)^([\w.-]+)==(\S+)", done.stdout)
    return {canonicalize_name(name): version for name, version in found}


def pip_picks(requirement, constraints, folder):
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-"]
    command += ["--no-deps", "--only-binary=:all:", "--python-version=3.12", "--target", folder]
    done = subprocess.run(
        [*command, "-c", constraints, requirement], capture_output=True, check=True
    )
    return json.loads(done.stdout)["install"][0]["metadata"]["version"]


def pin(requirements, output, **options):
    options = pinguard.Options(image=CUDA_12, max_age=3600, **options)
    return pinguard.pin(requirements, options, output=output).targets[0]


def test_the_founding_case_is_skipped_and_a_second_run_changes_no_byte(tmp_path):
    output = tmp_path / "pins.txt"
    report = pin("transformer-engine[pytorch]", output, exclude_newer=THEN)
    assert "libcublas.so.13" in report.avoided[0].missing
    assert versions(report)["transformer-engine-cu12"] == "2.5.0"
    picked = uv_picks(["transformer-engine"], "-c", output, "--exclude-newer", THEN)
    assert picked["transformer-engine-cu12"] == "2.5.0"
    assert pip_picks("transformer-engine<=2.6.0", output, tmp_path) == "2.5.0"

    written = output.read_bytes()
    pin("transformer-engine[pytorch]", output, exclude_newer=THEN)
    assert output.read_bytes() == written


def test_the_bad_release_stays_excluded_below_the_mended_one(tmp_path):
    output = tmp_path / "pins.txt"
    report = pin("transformer-engine<2.7", output)
    assert "transformer-engine-cu12!=2.6.0" in map(str, report.constraints)
    picked = uv_picks(["transformer-engine<2.7"], "-c", output)
    assert picked["transformer-engine-cu12"] == "2.6.0.post1"
    assert pip_picks("transformer-engine<2.7", output, tmp_path) == "2.6.0.post1"


def test_a_lasting_move_to_cuda_13_is_capped(tmp_path):
    output = tmp_path / "pins.txt"
    report = pin("onnxruntime-gpu", output, exclude_newer="2026-12-24")
    assert [str(each) for each in report.constraints] == ["onnxruntime-gpu<1.27.0"]
    assert uv_picks(["onnxruntime-gpu"], "-c", output)["onnxruntime-gpu"] == "1.26.0"


def test_an_extension_is_moved_to_the_torch_that_the_user_pinned(tmp_path):
    report = pin(["torch==2.10.0", "torchaudio"], tmp_path / "a.txt", exclude_newer="2026-12-24")
    assert (versions(report)["torchaudio"], failures(report)) == ("2.10.0", [])
    report = pin(["torch==2.8.0", "sgl-kernel"], tmp_path / "b.txt", exclude_newer="2026-12-24")
    assert report.constraints
    assert "missing-symbol" not in [finding.kind for finding in report.findings]


def test_a_source_build_gets_a_torch_that_fits_the_toolkit_and_the_driver(tmp_path):
    # Dated just after the first CUDA 13 torch: each later one is another set of wheels to read.
    options = {"driver": "570.133.20", "exclude_newer": "2026-04-15"}
    report = pin("transformer-engine[pytorch]", tmp_path / "pins.txt", **options)
    assert {finding.kind for finding in report.avoided} & {"driver-too-old", "build-mismatch"}
    assert not failures(report)
    assert {"nvidia-cublas-cu12", "transformer-engine-cu12"} <= versions(report).keys()


def test_three_releases_of_714_mb_are_judged_on_under_4_mb(tmp_path, monkeypatch):
    monkeypatch.setenv("PINGUARD_CACHE_DIR", str(tmp_path))
    options = pinguard.Options(image=CUDA_12, no_deps=True)
    report = pinguard.releases("transformer-engine-cu12>=2.5,<2.7", options)
    assert [row.verdict.value for row in report.targets[0].packages] == ["ok", "fail", "ok"]
    assert 0 < report.bytes_downloaded <= 4_000_000


@pytest.mark.parametrize(
    "requirements",
    [
        "vllm==0.10.0",
        "torch torchvision torchaudio",
        "transformers[torch] accelerate peft",
        "jax[cuda12] flax",
        "tensorflow",
        "onnxruntime-gpu opencv-python-headless",
        "scikit-learn pandas matplotlib",
        "fastapi[standard] sqlalchemy[asyncio]",
        "faster-whisper",
        "xgboost lightgbm numba",
    ],
)
def test_with_no_veto_the_pins_equal_those_of_uv(requirements):
    target = describe(CUDA_12, arch=None, python=PythonChoice("3.12"))
    (build,) = read_inputs(requirements.split())
    steps = [with_index_options(s, pinguard.Options(exclude_newer=THEN)) for s in build.steps]
    with Repository(max_age=3600) as repository:
        dry_run = DryRun(repository, target, steps, Dependencies(target, load_rules()))
        ours = {name: str(v) for name, v in dry_run.install(Restrictions()).versions.items()}
    assert ours == uv_picks(requirements.split(), "--exclude-newer", THEN, "--no-build")
