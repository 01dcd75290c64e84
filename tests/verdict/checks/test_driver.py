from dataclasses import replace

import pytest

from pinguard.facts.table import ELF
from pinguard.model.elf import Unread
from pinguard.model.finding import FixKind
from tests.kit.hardware import (
    CUDA_12,
    CUDA_13,
    SLIM,
    Package,
    framework,
    lib,
    run_checks,
    runtime,
    target,
    told,
)

FAILS = ["fail driver-too-old framework"]


def old(image=SLIM, **options):
    return target(image, driver="570.133.20", **options)


def test_wheels_that_bring_a_newer_cuda_fail_on_the_framework_that_the_user_would_move():
    (finding,) = run_checks(framework(13), old())
    assert told([finding]) == FAILS
    assert (
        finding.message == "libcore.so needs libcudart.so.13, and CUDA 13 needs driver 580 or newer"
    )
    assert finding.detail == "driver 570.133.20 runs CUDA up to 12.x"
    assert finding.mend is FixKind.RELEASE


@pytest.mark.parametrize(
    ("major", "driver", "fails"),
    [
        (12, "525.60.13", False),
        (12, "525.60.11", True),
        (12, "525", False),
        (12, "470.256.02", True),
        (11, "620.1", False),
        (13, "580.65.06", False),
        (13, "575", True),
        (14, "575", True),
    ],
)
def test_a_major_needs_only_its_floor(major, driver, fails):
    assert told(run_checks(framework(major), target(driver=driver))) == FAILS * fails


def test_what_stands_on_the_framework_is_not_blamed_again():
    links = {"x.so": lib("libcore.so", "libcudart.so.13", module=True)}
    packages = [
        Package("app", requires=("add-on",)),
        Package("add-on", links, ("framework",)),
        Package("audio-cu13", links),
        Package(
            "compiler",
            {
                "m.so": lib(module=True),
                "libprofiler.so": lib("libcupti.so.13"),
                "libcupti.so.13": lib(),
            },
        ),
        *framework(13),
    ]
    everything = frozenset(package.name for package in packages)
    assert told(run_checks(packages, old(), requested=everything)) == FAILS
    only = frozenset({"add-on"})
    assert told(run_checks(packages, old(), subjects=only)) == ["fail driver-too-old add-on"]


def test_two_frameworks_are_two_causes():
    packages = framework(13)
    packages[0].libraries["framework/lib/libgomp.so.1"] = lib()
    loads_late = Package("other", {"libplugin.so": lib("libgomp.so.1")}, ("nvidia-cuda-runtime",))
    assert told(run_checks([*packages, loads_late], old())) == [*FAILS, "fail driver-too-old other"]


def test_a_vendor_wheel_is_blamed_when_the_user_asked_for_it_alone():
    assert told(run_checks([runtime(13)], old())) == ["fail driver-too-old nvidia-cuda-runtime"]


def test_an_optional_back_end_only_warns_unless_a_rule_makes_it_the_point():
    libraries = {
        "chat/_core.so": lib(module=True),
        "chat/libgpu.so": lib("libcudart-0123abcd.so.13"),
        "chat.libs/libcudart-0123abcd.so.13": lib(),
    }
    assert told(run_checks([Package("chat", libraries)], old())) == ["warn driver-too-old chat"]
    essential = Package("chat", libraries, essential=("chat/libgpu.so",))
    assert told(run_checks([essential], old())) == ["fail driver-too-old chat"]


def test_a_package_with_a_variant_for_each_major_needs_only_the_oldest():
    variants = {f"lib_cuda{major}.so": lib(f"libcudart.so.{major}") for major in (12, 13)}
    assert run_checks([Package("bits", variants)], old(CUDA_12)) == []


@pytest.mark.parametrize(
    ("name", "version", "mend"),
    [
        ("arrays-cuda13x", "1", FixKind.OTHER),
        ("jit-cuda13-plugin", "1", FixKind.OTHER),
        ("framework", "2.9.0+cu130", FixKind.RELEASE),
        ("attention", "2.8+cu13torch2.9", FixKind.RELEASE),
    ],
)
def test_a_label_tells_the_major_of_a_static_build(name, version, mend):
    (finding,) = run_checks([Package(name, {"m.so": lib(module=True)}, version=version)], old())
    assert (finding.severity, finding.mend) == ("fail", mend)


def test_what_a_library_links_outweighs_the_name_of_its_package():
    package = Package("engine-cu12", {"libengine.so": lib("libcublas.so.13")})
    (finding,) = run_checks([package], old(CUDA_13, gpus=["RTX 4090"]))
    assert (finding.package, finding.severity, finding.mend) == (
        "engine-cu12",
        "fail",
        FixKind.OTHER,
    )


def test_a_cuda_that_nothing_provides_is_a_missing_library_and_no_matter_of_the_driver():
    assert (
        run_checks([Package("engine", {"libengine.so": lib("libcublas.so.13")})], old(CUDA_12))
        == []
    )


@pytest.mark.parametrize(
    ("image", "driver", "gpus", "expected"),
    [
        (CUDA_13, "570.133.20", ["H100"], []),
        (CUDA_13, "570.133.20", [], ["warn driver-too-old framework"]),
        (CUDA_13, "570.133.20", ["sm_90"], ["warn driver-too-old framework"]),
        (CUDA_13, "570.133.20", ["H100", "RTX 4090"], FAILS),
        (CUDA_13, "560.35.03", ["H100"], FAILS),
        (CUDA_12, "570.133.20", ["H100"], FAILS),
    ],
)
def test_forward_compatibility_takes_the_image_a_listed_branch_and_a_data_center_gpu(
    image, driver, gpus, expected
):
    assert told(run_checks(framework(13), target(image, driver=driver, gpus=gpus))) == expected


def test_an_image_that_is_too_new_for_the_driver_warns_by_itself():
    findings = run_checks(framework(12), old(CUDA_13, gpus=["RTX 4090"]))
    assert told(findings) == ["warn driver-too-old target"]


def test_without_a_driver_only_a_newer_major_than_the_images_warns_and_only_once():
    packages = [*framework(13), *framework(13, "other")]
    assert told(run_checks(packages, target(CUDA_12))) == ["warn driver-too-old framework"]
    assert run_checks(packages, target(CUDA_13)) == []
    assert run_checks(packages, target(SLIM)) == []
    assert run_checks(framework(12), target(CUDA_13)) == []


@pytest.mark.parametrize(
    ("confirmed", "expected"),
    [
        (lib("libcudart.so.13"), ["fail driver-too-old engine"]),
        (lib(), []),
        (Unread("the index went away"), ["unchecked driver-too-old engine"]),
    ],
)
def test_inferred_facts_are_confirmed_before_they_fail_a_package(confirmed, expected):
    package = Package("engine", {"libengine.so": lib("libcudart.so.13", confirmed=confirmed)})
    assert told(run_checks([package], old(), partial=True)) == expected


def test_nothing_is_confirmed_that_passes_or_is_known_anyway():
    asked = set()
    inferred = framework(13, confirmed=lib("libcudart.so.13"))
    assert run_checks(inferred, target(driver="580"), asked=asked) == []
    assert told(run_checks(inferred, old(), asked=asked)) == FAILS
    assert ELF.name not in {topic for _, topic in asked}


def test_a_dependency_that_is_named_for_its_cuda_leaves_the_blame_where_a_pin_helps():
    main, vendor = framework(13)
    main.requires += ("kernels-cu13",)
    kernels = Package("kernels-cu13", {"k.so": lib(module=True)})
    assert told(run_checks([main, kernels, vendor], old())) == FAILS


@pytest.mark.parametrize(
    ("gpu", "driver", "needed"),
    [
        ("RTX 5090", "535.183.01", 570),
        ("sm_120", "565", 570),
        ("H100", "470.256.02", 520),
        ("RTX 5090", "570", None),
        ("V100", "450.80.02", None),
        ("MI300X", "470", None),
    ],
)
def test_a_driver_that_is_older_than_the_gpu_fails(gpu, driver, needed):
    findings = run_checks([], target(driver=driver, gpus=[gpu]))
    assert told(findings) == ["fail driver-too-old target"] * bool(needed)
    assert all(f"needs driver {needed} or newer" in each.message for each in findings)


@pytest.mark.parametrize(
    ("cuda", "driver", "gpus", "refused"),
    [
        ("12.8.1", "550.54.15", ["RTX 4090"], True),
        ("12.8.1", "570", ["RTX 4090"], False),
        ("12.8.1", "550.54.15", ["H100"], False),
        ("12.8.1", "550.54.15", [], False),
        ("12.8.1", "545.23", ["H100"], True),
        ("12.4.1", "535", ["RTX 4090"], False),
        ("13.4.1", "610", ["H100"], False),
    ],
)
def test_the_container_runtime_admits_what_the_image_lists(cuda, driver, gpus, refused):
    on = target(f"nvidia/cuda:{cuda}-base-ubuntu22.04", driver=driver, gpus=gpus)
    assert told(run_checks([], on)) == ["warn driver-too-old target"] * refused
    assert run_checks([], replace(on, env={**on.env, "NVIDIA_DISABLE_REQUIRE": "true"})) == []


@pytest.mark.parametrize(("driver", "expected"), [("570", []), ("560", FAILS)])
def test_cuda_13_1_has_its_own_branches(driver, expected):
    on = target("nvidia/cuda:13.1.0-runtime-ubuntu24.04", driver=driver, gpus=["H100"])
    assert told(run_checks(framework(13), on)) == expected
