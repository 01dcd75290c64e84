import pytest

from pinguard.targets.hardware.detection import detect_hardware

SMI = """\
GPU-aa11, 9.0, 570.133.20, NVIDIA H100 80GB HBM3
GPU-bb22, 8.6, 570.133.20, NVIDIA GeForce RTX 3090
GPU-bb33, 13.0, 570.133.20, NVIDIA Unheard Of"""
PROC_VERSION = """\
NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  580.65.06  Release Build
GCC version:  gcc version 13.3.0
"""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def with_smi(root, output, status=0):
    write(root, {"bin/nvidia-smi": f"#!/bin/sh\necho '{output}'\nexit {status}\n"})
    (root / "bin/nvidia-smi").chmod(0o755)


def nvidia_proc(minor, model, given=True):
    information = f"Model: \t\t {model}\nGPU UUID: \t GPU-{minor}\nDevice Minor: \t {minor}\n"
    return {
        "proc/driver/nvidia/version": PROC_VERSION,
        f"proc/driver/nvidia/gpus/0000:0{minor}:00.0/information": information,
        **({f"dev/nvidia{minor}": ""} if given else {}),
    }


def kfd_node(number, version, given=True):
    properties = (
        f"gfx_target_version {version}\ndrm_render_minor {128 + number}\nunique_id {number}\n"
    )
    return {
        "dev/kfd": "",
        f"sys/class/kfd/kfd/topology/nodes/{number}/properties": properties,
        **({f"dev/dri/renderD{128 + number}": ""} if given else {}),
    }


def detect(root, **env):
    return detect_hardware(root, {"PATH": str(root / "bin"), **env})


def architectures(root, **env):
    return [gpu.architecture for gpu in detect(root, **env).gpus]


def test_a_system_without_a_gpu_has_none(tmp_path):
    found = detect(tmp_path)
    assert (found.driver, found.gpus, found.doubt, found.detected) == (None, (), None, True)


def test_nvidia_smi_tells_the_driver_and_even_gpus_of_unknown_names(tmp_path):
    with_smi(tmp_path, SMI)
    found = detect(tmp_path)
    assert found.driver == "570.133.20"
    assert [(gpu.architecture, gpu.data_center) for gpu in found.gpus] == [
        ("sm_90", True),
        ("sm_86", False),
        ("sm_130", None),
    ]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("1,0", ["sm_86", "sm_90"]),
        ("", []),
        ("-1", []),
        ("0,7,1", ["sm_90"]),
        ("GPU-bb2", ["sm_86"]),
        ("GPU-bb", []),
        ("MIG-1234", ["sm_90", "sm_86", "sm_130"]),
    ],
)
def test_cuda_visible_devices_picks_among_the_gpus(tmp_path, selection, expected):
    with_smi(tmp_path, SMI)
    assert architectures(tmp_path, CUDA_VISIBLE_DEVICES=selection) == expected


def test_proc_stands_in_for_a_failing_nvidia_smi_and_counts_only_the_gpus_given(tmp_path):
    with_smi(tmp_path, "Failed to initialize NVML: Unknown Error", status=255)
    write(tmp_path, nvidia_proc(0, "Tesla T4", given=False) | nvidia_proc(1, "NVIDIA L40S"))
    assert detect(tmp_path).driver == "580.65.06"
    assert architectures(tmp_path) == ["sm_89"]


def test_a_model_that_is_not_known_is_reported(tmp_path):
    write(tmp_path, nvidia_proc(0, "Unknown"))
    found = detect(tmp_path)
    assert found.gpus == ()
    assert "unknown model" in found.doubt


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ({}, ["gfx90a", "gfx942", "gfx1100"]),
        ({"HIP_VISIBLE_DEVICES": "1", "CUDA_VISIBLE_DEVICES": "0"}, ["gfx942"]),
        ({"CUDA_VISIBLE_DEVICES": "2"}, ["gfx1100"]),
        ({"HIP_VISIBLE_DEVICES": "-1"}, []),
        ({"ROCR_VISIBLE_DEVICES": "2,1", "HIP_VISIBLE_DEVICES": "1"}, ["gfx942"]),
        ({"ROCR_VISIBLE_DEVICES": "GPU-000000000000000a"}, ["gfx1100"]),
        ({"HIP_VISIBLE_DEVICES": "2", "HSA_OVERRIDE_GFX_VERSION": "10.3.0"}, ["gfx1030"]),
    ],
)
def test_amd_gpus_come_from_the_kfd_topology(tmp_path, env, expected):
    write(tmp_path, kfd_node(0, 0) | kfd_node(1, 90010) | kfd_node(2, 90402) | kfd_node(10, 110000))
    write(tmp_path, kfd_node(3, 90500, given=False))
    assert architectures(tmp_path, **env) == expected
