import pytest

from pinguard.data import table
from pinguard.model.errors import PinguardError
from pinguard.model.gpu import Gpu, Hardware
from pinguard.targets.hardware import options
from pinguard.targets.hardware.options import parse_capabilities, parse_hardware, system_hardware


def gpu(text):
    (only,) = parse_hardware(None, [text]).gpus
    return only


@pytest.mark.parametrize(
    ("architecture", "spellings"),
    [
        ("sm_90", ["sm_90", "SM90", "9.0", "90", "sm_90a", "compute_90", "h100", "H100-SXM5-80GB"]),
        ("sm_90", ["NVIDIA H100 80GB HBM3", "NVIDIA GH200 480GB", "H20"]),
        ("sm_100", ["10.0", "sm_100", "B200"]),
        ("sm_120", ["12.0", "RTX 5090", "rtx5090", "NVIDIA GeForce RTX 5070 Ti Laptop GPU"]),
        ("sm_120", ["NVIDIA RTX PRO 6000 Blackwell Server Edition"]),
        ("sm_121", ["12.1", "GB10", "DGX Spark"]),
        ("sm_70", ["Tesla V100-SXM2-16GB"]),
        ("sm_75", ["T4", "Quadro RTX 4000", "Quadro RTX 5000", "GTX 1660 SUPER"]),
        ("sm_80", ["A100", "NVIDIA A100-PCIE-40GB"]),
        ("sm_86", ["A10", "A10G", "A40", "RTX A4000", "A6000", "RTX 3090"]),
        ("sm_89", ["L4", "L40S", "RTX 4090", "NVIDIA RTX 4000 Ada Generation", "RTX 2000 Ada"]),
        ("gfx942", ["gfx942", "GFX942", "MI300X", "AMD Instinct MI300X", "mi 300x"]),
        ("gfx90a", ["gfx90a", "MI250X"]),
        ("gfx1100", ["gfx1100", "Radeon RX 7900 XTX"]),
    ],
)
def test_a_gpu_goes_by_its_architecture_or_its_name(architecture, spellings):
    assert {text: gpu(text).architecture for text in spellings} == dict.fromkeys(
        spellings, architecture
    )


def test_no_name_in_the_table_is_hidden_by_another():
    for architectures in table("gpus")["names"].values():
        for architecture, names in architectures.items():
            assert {gpu(name.replace("?", "6")).architecture for name in names} == {architecture}


def test_only_a_name_tells_whether_a_gpu_is_for_data_centers():
    assert [gpu(text).data_center for text in ("H100", "RTX 4090", "sm_90")] == [True, False, None]


def test_an_amd_gpu_keeps_its_modes():
    assert gpu("gfx90a:sramecc+:xnack-").features == {"sramecc+", "xnack-"}


def test_gpus_may_be_listed_and_repeated():
    assert parse_hardware("R570", ["8.0;9.0", "sm_90,gfx942"]) == Hardware(
        "570", (Gpu("sm_80"), Gpu("sm_90"), Gpu("gfx942"))
    )


@pytest.mark.parametrize("text", ["", "9", "sm_", "sm_9000", "gfx", "H1000", "RTX 6000", "NVIDIA"])
def test_an_unknown_gpu_is_refused_with_a_way_out(text):
    with pytest.raises(PinguardError, match="unknown GPU") as caught:
        gpu(text)
    assert "sm_90" in caught.value.hint


def test_a_mistyped_gpu_gets_a_suggestion():
    with pytest.raises(PinguardError, match="did you mean MI300X"):
        gpu("M300X")


@pytest.mark.parametrize("text", ["", "12.8", "latest", "570.", "570.1.2.3"])
def test_a_driver_must_be_a_driver_version(text):
    with pytest.raises(PinguardError, match="NVIDIA driver"):
        parse_hardware(text, [])


def test_capabilities_are_checked():
    assert parse_capabilities(["FP8", "gpu-aware-mpi", "fp8"]) == ("fp8", "gpu-aware-mpi")
    with pytest.raises(PinguardError, match="unknown capability 'fp4'"):
        parse_capabilities(["fp4"])


def test_on_this_system_what_is_not_named_is_detected(monkeypatch):
    found = Hardware("570", (Gpu("sm_80"),), detected=True, driver_detected=True)
    monkeypatch.setattr(options, "detect_hardware", lambda: found)
    assert system_hardware(None, []) == found
    assert system_hardware("580", []) == Hardware("580", found.gpus, detected=True)
    assert system_hardware(None, ["9.0"]) == Hardware("570", (Gpu("sm_90"),), driver_detected=True)
