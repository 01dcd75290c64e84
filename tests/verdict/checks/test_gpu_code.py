from dataclasses import replace

import pytest

from pinguard.facts.table import GPU_SAMPLE
from pinguard.model.elf import Unread
from pinguard.model.finding import FixKind
from pinguard.model.gpu import GpuCode
from pinguard.targets.hardware.options import parse_hardware
from pinguard.verdict.checks.gpu_code import architectures
from tests.kit.hardware import (
    CUDA_12,
    Package,
    code,
    framework,
    lib,
    run_checks,
    settle,
    target,
    told,
)

FAILS = ["fail no-gpu-code framework"]
CORE = "framework/lib/libcore.so"
USUAL = code({"sm_70 sm_80 sm_90": 399, "sm_70 sm_80 sm_90 sm_120": 1})


def on(*gpus, **options):
    return target(gpus=gpus, **options)


def modules(**kernels):
    libraries = {f"{name}.so": lib(module=True, kernels=each) for name, each in kernels.items()}
    return [Package("framework", libraries)]


def test_no_code_is_read_unless_a_gpu_is_named():
    asked = set()
    assert run_checks(framework(12, kernels=USUAL), target(driver="570"), asked=asked) == []
    assert not asked


def test_one_container_in_400_is_no_support():
    (finding,) = run_checks(framework(12, kernels=USUAL), on("RTX 5090"))
    assert told([finding]) == FAILS
    assert finding.message == "libcore.so has no code for RTX 5090 (sm_120)"
    assert finding.detail == (
        "it has sm_70, sm_80, sm_90; only 1 of its 400 compiled files run on that GPU"
    )


def test_kernels_for_the_newest_gpus_do_not_outvote_the_others():
    kernels = code({"sm_75 sm_80 sm_90": 30, "sm_80 sm_90": 30, "sm_90a": 40})
    assert run_checks(modules(m=kernels), on("T4")) == []


def test_older_releases_are_tried_only_for_a_gpu_that_was_dropped():
    findings = run_checks(framework(12, kernels=USUAL), on("sm_52", "sm_61", "sm_86", "sm_100"))
    assert [(f.missing, f.mend) for f in findings] == [
        (("sm_52", "sm_61"), FixKind.RELEASE),
        (("sm_100",), FixKind.OTHER),
    ]


def test_a_clear_sample_is_enough_to_pass():
    sample = code({"sm_80": 20}, complete=False)
    assert run_checks(framework(12, sample=sample), on("sm_89")) == []


@pytest.mark.parametrize("units", [{}, {"sm_80": 2}, {"sm_80": 5, "sm_90": 15}, {"sm_90": 20}])
@pytest.mark.parametrize(("whole", "expected"), [("sm_80", []), ("sm_90", FAILS)])
def test_any_other_sample_leaves_it_to_the_whole_section(units, whole, expected):
    packages = framework(12, sample=code(units, complete=False), kernels=code({whole: 400}))
    assert told(run_checks(packages, on("sm_80"))) == expected


def test_code_that_cannot_be_read_is_unchecked():
    expected = ["unchecked not-checked framework"]
    assert told(run_checks(framework(12, kernels=Unread("broken")), on("sm_80"))) == expected
    late = framework(12, sample=code({"sm_90": 20}, complete=False), kernels=Unread("gone"))
    assert told(run_checks(late, on("sm_80"))) == expected


def test_a_library_whose_sections_are_unknown_is_asked():
    assert told(run_checks(framework(12, kernels=USUAL, gpu_bytes=None), on("sm_61"))) == FAILS
    assert run_checks(framework(12, kernels=GpuCode(True), gpu_bytes=None), on("sm_61")) == []


def test_a_module_made_for_one_gpu_neither_fails_its_wheel_nor_saves_it():
    packages = modules(general=code({"sm_80": 9}), special=code({"sm_90a": 99}, size=10**9))
    assert run_checks(packages, on("A100")) == []
    assert told(run_checks(packages, on("H100"))) == FAILS


def test_a_wheel_made_for_one_gpu_runs_only_there():
    packages = modules(special=code({"sm_120a": 9}))
    assert run_checks(packages, on("RTX 5090")) == []
    assert told(run_checks(packages, on("GB10"))) == FAILS


def test_neither_a_stray_kernel_nor_a_library_on_top_of_the_core_saves_a_wheel():
    packages = framework(12, kernels=replace(USUAL, size=10**6))
    packages[0].libraries |= {
        "framework/lib/liblinalg.so": lib("libcore.so", kernels=code({"sm_60": 99}, size=10**5)),
        "framework/_probe.so": lib(module=True, kernels=code({"compute_52@8.7": 1})),
    }
    assert told(run_checks(packages, on("sm_61"))) == FAILS


def test_a_rule_says_which_library_counts():
    (package,) = modules(main=code({"sm_90": 9}), side=code({"sm_80": 9}))
    assert run_checks([package], on("A100")) == []
    assert told(run_checks([replace(package, essential=("main.so",))], on("A100"))) == FAILS


def test_a_vendors_library_is_judged_only_when_the_user_asks_for_it_alone():
    sparse = Package("nvidia-sparse", {"libsparse.so.0": lib(kernels=code({"sm_80": 9}))})
    main, runtime = framework(12, kernels=USUAL)
    main.requires += (sparse.name,)
    main.libraries["framework.libs/libnvjpeg.8dd2b5e6.so.12"] = lib(kernels=code({"sm_60": 9}))
    packages, asked = [main, runtime, sparse], set()
    frozen = frozenset(package.name for package in packages)
    assert run_checks(packages, on("V100"), asked=asked, requested=frozen) == []
    assert asked == {(CORE, GPU_SAMPLE.name)}
    assert told(run_checks([sparse], on("V100"))) == ["fail no-gpu-code nvidia-sparse"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        (on("H100"), []),
        (on("H100", driver="575.57.08"), []),
        (on("H100", driver="999"), []),
        (on("A100", driver="535"), []),
        (on("H100", driver="570.133.20"), ["fail driver-too-old framework"]),
        (on("H100", driver="570.133.20", image=CUDA_12), []),
        (on("sm_90", driver="570.133.20", image=CUDA_12), ["warn driver-too-old framework"]),
        (on("RTX 5090", driver="570.133.20", image=CUDA_12), ["fail driver-too-old framework"]),
    ],
)
def test_ptx_needs_a_driver_that_knows_its_version(where, expected):
    findings = run_checks(modules(m=code({"sm_80 compute_80@8.8": 9})), where)
    findings = [each for each in findings if each.package]
    assert told(findings) == expected
    assert all("PTX 8.8, which needs driver 575" in finding.message for finding in findings)


def test_a_release_that_the_driver_rules_out_is_not_read():
    asked = set()
    findings = run_checks(framework(13, kernels=USUAL), on("sm_61", driver="570"), asked=asked)
    assert (told(findings), asked) == (["fail driver-too-old framework"], set())


def test_amd_code_must_name_the_processor():
    packages = modules(m=code({"gfx90a gfx942": 9}))
    assert run_checks(packages, on("MI300X")) == []
    assert told(run_checks(packages, on("MI355X"))) == FAILS


def test_code_for_the_other_vendor_fails_a_module_and_warns_of_a_back_end():
    assert told(run_checks(modules(m=USUAL), on("MI300X"))) == FAILS
    back_end = Package("boost", {"libboost.so": lib(kernels=USUAL)})
    assert told(run_checks([back_end], on("MI300X"))) == ["warn no-gpu-code boost"]


def test_kernels_in_a_device_wheel_are_unchecked_until_that_is_installed():
    packages = modules(m=GpuCode(True, size=4096, external=True))
    assert told(run_checks(packages, on("gfx942"))) == ["unchecked not-checked framework"]
    assert run_checks([*packages, Package("framework-device-gfx942")], on("gfx942")) == []


@pytest.mark.parametrize(
    ("gpus", "expected"),
    [
        (["sm_61"], FAILS),
        (["sm_61", "sm_90"], ["warn no-gpu-code framework"]),
        (["gfx1103", "sm_90"], []),
    ],
)
def test_of_detected_gpus_one_that_works_is_enough(gpus, expected):
    hardware = replace(parse_hardware(None, gpus), detected=True)
    assert told(run_checks(modules(m=USUAL), target(hardware=hardware))) == expected


def test_the_architectures_shown_are_those_that_are_served():
    packages = framework(12, kernels=USUAL)

    def shown(path):
        distribution = packages[0].distribution
        return settle(lambda facts: architectures(distribution, facts, path), packages)

    assert shown(None) == shown(CORE) == ("sm_70", "sm_80", "sm_90")
    assert shown("framework/_C.so") == ()


def test_a_back_end_beside_a_cpu_part_only_warns():
    back_end = {"libgpu.so": lib(kernels=USUAL)}
    assert told(run_checks([Package("chat", back_end)], on("sm_61"))) == ["fail no-gpu-code chat"]
    both = Package("chat", {**back_end, "libcpu.so": lib()})
    assert told(run_checks([both], on("sm_61"))) == ["warn no-gpu-code chat"]
