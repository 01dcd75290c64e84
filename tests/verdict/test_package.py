"""Which files matter."""

import pytest

from tests.kit.world import SLIM, library, module, verdicts

ABSENT = "libabsent.so.1"


def modules(good, bad):
    files = {f"demo/good{n}.so": module(f"good{n}") for n in range(good)}
    return files | {f"demo/bad{n}.so": module(f"bad{n}", ABSENT) for n in range(bad)}


def verdict(world, files, **options):
    world.add("demo", files=files)
    options.setdefault("image", SLIM)
    return verdicts(world.check("demo", **options))["demo"]


@pytest.mark.parametrize(
    ("good", "bad", "expected"), [(1, 9, "fail"), (1, 8, "ok"), (0, 1, "fail")]
)
def test_a_wheel_fails_when_nine_tenths_of_its_modules_are_blocked(world, good, bad, expected):
    assert verdict(world, modules(good, bad)) == expected


def test_a_blocked_part_that_does_not_matter_is_only_listed(world):
    world.add("demo", files=modules(1, 1))
    report = world.check("demo", image=SLIM)
    assert not report.findings
    assert [finding.file for finding in report.optional] == ["demo/bad0.so"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from . import bad0", "fail"),
        ("from .bad0 import *", "fail"),
        ("import demo.bad0 as native", "fail"),
        ("try:\n from . import bad0\nexcept ImportError:\n raise OSError('no')", "fail"),
        ("try:\n from . import bad0\nexcept ModuleNotFoundError:\n pass", "fail"),
        ("try:\n from . import bad0\nexcept ImportError:\n pass", "ok"),
        ("def later():\n from . import bad0", "ok"),
        ("if False:\n from . import bad0", "ok"),
        ("from . import good0", "ok"),
        ("this is not Python", "ok"),
    ],
)
def test_an_unguarded_import_at_the_top_makes_a_module_matter(world, source, expected):
    assert verdict(world, {**modules(1, 1), "demo/__init__.py": source}) == expected


def test_a_named_import_is_followed_to_any_depth(world):
    chain = {"demo/gui.py": "from .deep import x", "demo/deep.py": "from demo.bad0 import x"}
    assert verdict(world, {**modules(1, 1), **chain}) == "ok"
    assert verdicts(world.check("demo", image=SLIM, imports=["demo.gui"]))["demo"] == "fail"


def test_a_named_import_that_no_package_has_is_not_checked(world):
    world.add("demo", files=modules(1, 0))
    (finding,) = world.check("demo", imports=["demo.god0"]).findings
    assert (finding.severity, finding.kind) == ("unchecked", "not-checked")


def test_variants_of_a_module_are_blocked_only_when_all_are(world):
    files = {"demo/mpi.one.so": module("mpi", ABSENT), "demo/mpi.two.so": module("mpi")}
    assert verdict(world, files) == "ok"


def test_modules_for_another_python_are_skipped(world):
    files = {
        "demo/core.cpython-39-x86_64-linux-gnu.so": module("core"),
        "demo/core.cpython-312-x86_64-linux-gnu.so": module("core", ABSENT),
    }
    assert verdict(world, files) == "fail"


def test_with_no_module_it_fails_when_every_library_of_its_own_is_blocked(world):
    files = {"demo/liba.so": library("liba.so", ABSENT), "demo.libs/libv.so": library("libv.so")}
    assert verdict(world, files) == "fail"
    assert verdict(world, {**files, "demo/libb.so": library("libb.so")}) == "ok"


def test_gpu_back_ends_that_are_all_for_another_cuda_get_a_warning(world):
    image = "nvidia/cuda:12.9.0-runtime-ubuntu24.04"
    files = {**modules(1, 0), "demo/libcu11.so": library("libcu11.so", "libcudart.so.11.0")}
    files["demo/libhip.so"] = library("libhip.so", "libamdhip64.so.6")
    assert verdict(world, files, image=image) == "warn"
    assert verdict(world, files, image=SLIM) == "ok"
    files["demo/libcu12.so"] = library("libcu12.so", "libcudart.so.12")
    assert verdict(world, files, image=image) == "ok"


def test_a_library_that_cannot_be_read_is_never_ok(world):
    assert verdict(world, {**modules(1, 0), "demo/libcut.so": library("libcut.so")[:200]}) == (
        "unchecked"
    )


def test_what_blocks_only_the_gpu_part_is_not_blamed_for_the_whole(world):
    gpu = module("gpu", ABSENT, "libcublas.so.13")
    world.add("demo", files={**modules(0, 3), "demo/gpu.so": gpu})
    report = world.check("demo", image="nvidia/cuda:12.9.0-runtime-ubuntu24.04")
    assert [finding.missing for finding in report.findings] == [(ABSENT,)]


def test_a_store_of_libraries_matters_only_through_what_links_against_it(world):
    world.add("store", files={"store-1.0.data/data/lib/libs.so.1": library("libs.so.1", ABSENT)})
    world.native("idle", "1.0", requires=["store"])
    world.native("user", "1.0", "libs.so.1", requires=["store"])
    assert not world.check("idle", image=SLIM).findings
    assert verdicts(world.check("user", image=SLIM))["user"] == "fail"
    assert verdicts(world.check("store", image=SLIM))["store"] == "fail"
