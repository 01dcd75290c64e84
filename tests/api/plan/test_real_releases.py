"""`plan` on the real index. The opening example of its page is one of these."""

import shlex

import pytest

import pinguard
from pinguard import Options, Verdict
from pinguard.cli.main import main
from tests.kit.manual import examples
from tests.kit.world import versions

pytestmark = [pytest.mark.index, pytest.mark.usefixtures("without_pytorchs_index")]
V100, RTX = "V100@535.104.05", "RTX 5090@580.65.06"


def plans(requirement, *machines):
    result = pinguard.plan(requirement, Options(machines=machines, exclude_newer="2026-12-01"))
    assert not result.failed
    assert {plan.report.verdict for plan in result.plans} == {Verdict.OK}
    return result.plans


def test_torch_on_a_v100_is_a_cuda_12_build_that_has_its_code():
    (plan,) = plans("torch", V100)
    # The last on PyPI for CUDA 12. Its verdict is ok only if its sm_70 code was found.
    assert versions(plan)["torch"] == "2.10.0"
    assert versions(plan)["nvidia-cuda-runtime-cu12"].startswith("12.8.")


def test_cupy_gets_the_libraries_of_its_cuda():
    (plan,) = plans("cupy-cuda12x", RTX)
    assert (plan.image, plan.renames) == ("nvidia/cuda:12.9.1-runtime-ubuntu24.04", ())


def test_opencv_brings_libgl():
    (plan,) = plans("opencv-python", V100)
    assert "libgl1" in plan.os_packages


def test_a_v100_and_an_rtx_5090_share_the_plan_that_the_page_shows(capsys):
    command, shown = examples("plan-a-fleet.md", "sh")[0], examples("plan-a-fleet.md", "text")[0]
    assert main(shlex.split(command)[1:]) == 0
    assert capsys.readouterr().out == shown
