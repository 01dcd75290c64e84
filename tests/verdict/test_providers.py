"""Who provides a library that the loader's search does not find."""

import pytest

from tests.kit import roots
from tests.kit.world import (
    CUDA_12,
    CUDA_12_BASE,
    CUDA_13,
    SLIM,
    failures,
    library,
    module,
    verdicts,
)

CUBLAS_13 = {"vendor/lib/libcublas.so.13": library("libcublas.so.13")}


def test_a_library_of_another_cuda_major_fails_and_says_what_the_image_has(world):
    world.native("demo", "1.0", "libcublas.so.13", "libcudart.so.13", "libcurand.so.10")
    (finding,) = world.check("demo").findings
    assert (finding.kind, finding.severity) == ("missing-library", "fail")
    assert finding.missing == ("libcublas.so.13", "libcudart.so.13")
    assert (finding.file, finding.detail) == ("demo/core.so", "the image has the .so.12 of each")
    assert verdicts(world.check("demo", image=CUDA_13)) == {"demo": "ok"}


def test_a_library_elsewhere_in_the_wheel_counts_as_preloaded(world):
    world.add("demo", files={"demo/core.so": module("core", "libcublas.so.13"), **CUBLAS_13})
    assert [finding.kind for finding in world.check("demo").findings] == ["driver-too-old"]


def test_a_library_in_a_dependency_counts_also_through_an_extra(world):
    world.add("blas", files=CUBLAS_13)
    world.add("kit", extras=["blas"], requires=["blas; extra == 'blas'"])
    world.native("demo", "1.0", "libcublas.so.13", requires=["kit[blas]"])
    assert not world.check("demo", image=SLIM).findings


def test_a_wheel_that_it_links_against_brings_its_dependencies_along(world):
    world.add("blas", files=CUBLAS_13)
    world.add("frame", files={"frame/libframe.so": library("libframe.so")}, requires=["blas"])
    world.native("demo", "1.0", "libframe.so", "libcublas.so.13")
    assert not world.check("demo", "frame").findings


def test_an_unrelated_wheel_does_not_rescue_the_wrong_major(world):
    world.add("blas", files=CUBLAS_13)
    world.native("demo", "1.0", "libcublas.so.13")
    assert verdicts(world.check("demo", "blas"))["demo"] == "fail"


def test_an_unrelated_wheel_is_otherwise_a_matter_of_import_order(world):
    world.add("blas", files={"blas/libcublas.so.12": library("libcublas.so.12")})
    world.native("demo", "1.0", "libcublas.so.12")
    (finding,) = world.check("demo", "blas", image=CUDA_12_BASE).findings
    assert finding.severity == "warn"
    assert "only found in blas" in finding.detail


def test_wheels_of_one_project_provide_for_each_other(world):
    world.add("demo-libs", files={"libs/libengine.so.3": library("libengine.so.3")})
    world.native("demo-bindings", "1.0", "libengine.so.3")
    world.add("demo", requires=["demo-bindings", "demo-libs"])
    assert not world.check("demo", image=SLIM).findings
    assert (
        verdicts(world.check("demo-bindings", "demo-libs", image=SLIM))["demo-bindings"] == "warn"
    )


def test_the_driver_is_injected_at_run_time(world):
    world.native("demo", "1.0", "libcuda.so.1", "libnvidia-ml.so.1")
    assert not world.check("demo", image=SLIM).findings


def test_a_stub_in_a_wheel_provides_nothing(world):
    stub = {"demo/stubs/libcublas.so.13": library("libcublas.so.13")}
    world.add("demo", files={"demo/core.so": module("core", "libcublas.so.13"), **stub})
    assert verdicts(world.check("demo")) == {"demo": "fail"}


def test_an_ordinary_library_is_absent_only_where_the_whole_image_is_known(world):
    world.native("demo", "1.0", "libGL.so.1")
    (finding,) = world.check("demo", image=SLIM).findings
    assert finding.severity == "fail"
    assert "libgl1" in finding.hint
    assert verdicts(world.check("demo")) == {"demo": "unchecked"}
    assert world.pins("demo") == []


def test_a_dependency_that_is_built_from_source_may_bring_it(world):
    world.sdist("helper", "1.0")
    world.native("demo", "1.0", "libhelp.so.1", requires=["helper"])
    assert verdicts(world.check("demo", image=SLIM))["demo"] == "unchecked"


def test_a_framework_that_is_not_installed_is_named(world):
    world.native("demo", "1.0", "libtorch.so")
    (finding,) = failures(world.check("demo"))
    assert finding.hint == "add torch to the requirements"


@pytest.mark.parametrize("folder", ["platlib/other", "data/lib"])
def test_data_folders_land_where_an_installer_puts_them(world, folder):
    search = "$ORIGIN/../other:$ORIGIN/../../.."
    world.add("other", files={f"other-1.0.data/{folder}/libx.so.1": library("libx.so.1")})
    world.add("demo", files={"demo/core.so": module("core", "libx.so.1", runpath=search)})
    assert not world.check("demo", "other", image=SLIM).findings


def test_of_two_wheels_that_write_one_path_the_later_step_wins(world):
    world.add("old", files={"shared/libx.so.1": library("libx.so.1", defines=("f@X_1",))})
    world.add("new", files={"shared/libx.so.1": library("libx.so.1", defines=("f@X_2",))})
    core = module("core", "libx.so.1", uses=("f@X_2@libx.so.1",), runpath="$ORIGIN/../shared")
    world.add("demo", files={"demo/core.so": core})
    for first, last, verdict in (("old", "new", "ok"), ("new", "old", "fail")):
        steps = f"FROM {SLIM}\nRUN pip install demo {first}\nRUN pip install {last}\n"
        (world.folder / "Dockerfile").write_text(steps)
        assert verdicts(world.check("Dockerfile", image=None))["demo"] == verdict


def test_a_cause_in_a_dependency_is_one_finding(world):
    world.add("base", files={"base/libbase.so": library("libbase.so", "libcublas.so.13")})
    world.native("demo", "1.0", "libbase.so", requires=["base"])
    report = world.check("demo")
    assert [finding.package for finding in report.findings] == ["base"]
    assert verdicts(report) == {"base": "fail", "demo": "fail"}


def test_musl_inherits_a_runpath_and_is_its_own_libc(world):
    files = {
        "demo/core.so": module("core", "libc.musl-x86_64.so.1", "libm.so.6", "libx.so.1"),
        "demo/libx.so.1": library("libx.so.1", "libstdc++.so.6"),
    }
    world.add("demo", files=files, tag="py3-none-musllinux_1_2_x86_64")
    (finding,) = world.check("demo", image="python:3.12-alpine3.23").findings
    assert finding.missing == ("libstdc++.so.6",)
    assert "apk add" in finding.hint


@pytest.mark.parametrize("name", ["libodd.so.x9.9", "odd.bin"])
def test_a_needed_file_is_read_whatever_its_name(world, name):
    files = {"demo/core.so": module("core", name), f"demo/{name}": library(name, "libabsent.so.1")}
    world.add("demo", files=files)
    (finding,) = world.check("demo", image=SLIM).findings
    assert finding.missing == ("libabsent.so.1",)


def test_a_link_in_a_dockerfile_casts_doubt_only_on_its_own_name(world):
    world.native("demo", "1.0", "libcublas.so.13")
    for name, expected in (("libnccl.so", "fail"), ("libcublas.so.13", "unchecked")):
        link = f"ln -s /opt/x.so /usr/lib/x86_64-linux-gnu/{name}"
        (world.folder / "Dockerfile").write_text(
            f"FROM {CUDA_12}\nRUN {link}\nRUN pip install demo\n"
        )
        assert verdicts(world.check("Dockerfile", image=None))["demo"] == expected


def test_a_library_off_the_search_path_needs_an_env_line_and_no_pin(world):
    root = roots.write_root(
        world.folder / "root", roots.base() | {"/opt/x/lib/libx.so.1": library("libx.so.1")}
    )
    world.native("demo", "1.0")
    world.native("demo", "1.1", "libx.so.1")
    report = world.pin("demo", root=root)
    (finding,) = failures(report)
    assert finding.hint.startswith('ENV LD_LIBRARY_PATH="/opt/x/lib')
    assert not report.constraints
    (world.folder / "Dockerfile").write_text(f"FROM {SLIM}\n{finding.hint}\nRUN pip install demo\n")
    assert not world.check("Dockerfile", root=root).findings


def test_ld_library_path_puts_an_older_copy_ahead_of_a_runpath_but_not_of_an_rpath(world):
    old = {"/opt/x/libx.so.1": library("libx.so.1", defines=("f@X_1",))}
    root = roots.write_root(world.folder / "root", roots.base() | old)
    steps = f"FROM {SLIM}\nENV LD_LIBRARY_PATH=/opt/x\nRUN pip install demo\n"
    (world.folder / "Dockerfile").write_text(steps)
    for tag, expected in (("runpath", "fail"), ("rpath", "ok")):
        core = module("core", "libx.so.1", uses=("f@X_2@libx.so.1",), **{tag: "$ORIGIN"})
        own = library("libx.so.1", defines=("f@X_2",))
        world.add("demo", files={"demo/core.so": core, "demo/libx.so.1": own})
        assert verdicts(world.check("Dockerfile", root=root))["demo"] == expected


def test_a_package_of_the_image_is_not_blamed_for_an_ordinary_library(world):
    world.native("demo", "1.0", "libGL.so.1", requires=["numpy"])
    result = world.check("demo", image="pytorch/pytorch:2.3.1-cuda12.1-cudnn8-runtime")
    (finding,) = (each for each in result.findings if each.package == "demo")
    assert finding.severity == "unchecked"
    assert finding.detail.endswith("the catalogue does not list all that comes with the image")


def test_a_doubt_about_a_number_does_not_hide_a_known_library(world, tmp_path):
    world.native("demo", "1.0", "libz.so.1")
    run = "RUN apt-get install -y python3-pip ffmpeg && pip install demo"
    path = tmp_path / "Dockerfile"
    path.write_text(f"FROM ubuntu:20.04\nENV LD_LIBRARY_PATH=/lib:/usr/lib\n{run}")
    assert verdicts(world.check(str(path), image=None)) == {"demo": "ok"}
