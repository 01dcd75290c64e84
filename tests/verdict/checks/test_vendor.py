from dataclasses import replace

from pinguard.model.finding import FixKind
from pinguard.targets.hardware.options import parse_hardware
from tests.kit.hardware import CUDA_12, ROCM, Package, framework, lib, run_checks, target, told

BUNDLED = {"_C.so": lib("libamdhip64.so", module=True), "lib/libamdhip64.so": lib()}
ROCM_BUILD = [Package("framework", BUNDLED, version="2.8.0+rocm6.4")]


def detected(*gpus):
    return target(hardware=replace(parse_hardware(None, gpus), detected=True))


def test_a_build_that_loads_on_the_other_vendors_image_warns():
    (cuda,) = run_checks(framework(12), target(ROCM))
    (rocm,) = run_checks(ROCM_BUILD, target(CUDA_12))
    assert told([cuda, rocm]) == ["warn build-mismatch framework"] * 2
    assert cuda.message == "it is a CUDA 12 build, and the image is for ROCm 6.4"
    assert rocm.message == "it is a ROCm 6 build, and the image is for CUDA 12.9"


def test_a_build_on_its_own_image_or_a_plain_one_passes():
    assert run_checks(ROCM_BUILD, target(ROCM, gpus=["MI300X"])) == []
    assert run_checks(ROCM_BUILD, target()) == []


def test_the_other_vendors_gpu_fails_it_once_and_no_pin_can_help():
    add_on = Package("add-on", {"x.so": lib("libcudart.so.12", module=True)}, ("framework",))
    (finding,) = run_checks([add_on, *framework(12)], target(ROCM, gpus=["MI300X", "gfx90a"]))
    assert told([finding]) == ["fail no-gpu-code framework"]
    assert (finding.missing, finding.mend) == (("gfx942", "gfx90a"), FixKind.OTHER)
    assert told(run_checks(ROCM_BUILD, target(gpus=["H100"]))) == ["fail no-gpu-code framework"]


def test_a_gpu_that_was_only_detected_may_be_there_for_the_display():
    assert run_checks(framework(12), detected("RTX 4090", "gfx1103")) == []
    assert told(run_checks(framework(12), detected("gfx1103"))) == ["warn no-gpu-code framework"]


def test_a_package_with_a_back_end_for_each_vendor_fits_both():
    back_ends = {"lib_cuda.so": lib("libcudart.so.12"), "lib_rocm.so": lib("libamdhip64.so.6")}
    assert run_checks([Package("bits", back_ends)], target(ROCM, gpus=["H100", "MI300X"])) == []
