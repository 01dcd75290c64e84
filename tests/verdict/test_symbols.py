"""Symbol versions, symbols and the executable stack."""

import pytest

from pinguard.verdict.loading.wording import demangle
from tests.kit.world import SLIM, failures, library, module, verdicts

SYM_NE = "_ZNK3c106SymInt6sym_neERKS0_"


def demo(world, *needs, requires=(), **more):
    world.add("demo", files={"demo/core.so": module("core", *needs, **more)}, requires=requires)


@pytest.mark.parametrize(
    ("soname", "version", "expected"),
    [
        ("libc.so.6", "GLIBC_2.36", "ok"),
        ("libc.so.6", "GLIBC_2.38", "fail"),
        ("libstdc++.so.6", "GLIBCXX_3.4.9", "ok"),
        ("libstdc++.so.6", "GLIBCXX_3.4.32", "fail"),
        ("libstdc++.so.6", "CXXABI_1.3.15", "fail"),
    ],
)
def test_versions_are_held_against_the_image_whatever_the_tag_says(
    world, soname, version, expected
):
    demo(world, soname, uses=(f"f@{version}@{soname}",))
    report = world.check("demo", image=SLIM)
    assert verdicts(report)["demo"] == expected
    assert [f.missing for f in report.findings] == ([] if expected == "ok" else [(version,)])


def test_glibc_2_41_refuses_an_executable_stack_unless_it_is_told_otherwise(world):
    demo(world, flags=("-Wl,-z,execstack",))
    assert not world.check("demo", image=SLIM).findings
    (finding,) = world.check("demo", image="python:3.12-slim-trixie").findings
    assert (finding.kind, finding.severity) == ("executable-stack", "fail")
    (world.folder / "Dockerfile").write_text(
        "FROM python:3.12-slim-trixie\nENV GLIBC_TUNABLES=glibc.rtld.execstack=2\n"
        "RUN pip install demo\n"
    )
    assert not world.check("Dockerfile", image=None).findings


def test_a_versioned_symbol_that_its_owner_lacks_is_a_fault_of_the_pair(world):
    world.add("link", files={"link/libl.so.1": library("libl.so.1", defines=("old@L",))})
    demo(world, "libl.so.1", uses=("new@L@libl.so.1",), requires=["link"])
    (finding,) = failures(world.check("demo"))
    assert (finding.kind, finding.missing, finding.partner) == ("missing-symbol", ("new",), "link")


def test_a_symbol_may_have_moved_to_another_library_of_the_closure(world):
    files = {
        "link/libl.so.1": library("libl.so.1", "libm2.so.1", defines=("old@L",)),
        "link/libm2.so.1": library("libm2.so.1", defines=("new@L",)),
    }
    world.add("link", files=files)
    demo(world, "libl.so.1", uses=("new@L@libl.so.1",), requires=["link"])
    assert not world.check("demo").findings


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [(SYM_NE, "fail"), (f"{SYM_NE}?", "ok"), ("torch_here", "ok"), ("nvrtcVersion", "ok")],
)
def test_an_unversioned_symbol_fails_only_where_a_linked_wheel_claims_it(world, symbol, expected):
    world.add("torch", files={"torch/lib/libc10.so": library("libc10.so", defines=("torch_here",))})
    files = {f"demo/plain{n}.so": module(f"plain{n}") for n in range(3)}
    world.add("demo", files={**files, "demo/ops.so": module("ops", "libc10.so", uses=(symbol,))})
    assert verdicts(world.check("demo", "torch"))["demo"] == expected


def test_a_described_toolkit_lacks_the_symbols_of_later_minors(world):
    demo(world, "libcudart.so.12", uses=("cudaLibraryLoadData@libcudart.so.12@libcudart.so.12",))
    assert not world.check("demo").findings
    (finding,) = world.check("demo", image="nvidia/cuda:12.1.1-runtime-ubuntu22.04").findings
    assert (finding.severity, finding.missing) == ("fail", ("cudaLibraryLoadData",))
    assert "CUDA 12.8" in finding.detail


def test_a_newer_copy_that_a_dependency_preloads_beats_the_images(world):
    newer = library("libcudart.so.12", defines=("cudaLibraryLoadData@libcudart.so.12",))
    world.add("runtime", files={"runtime/libcudart.so.12": newer})
    uses = ("cudaLibraryLoadData@libcudart.so.12@libcudart.so.12",)
    demo(world, "libcudart.so.12", uses=uses, requires=["runtime"])
    assert not world.check("demo", image="nvidia/cuda:12.1.1-runtime-ubuntu22.04").findings


@pytest.mark.parametrize(
    ("symbol", "shown"),
    [
        (SYM_NE, "c10::SymInt::sym_ne"),
        ("_ZN3c105ErrorC2ENS_14SourceLocationESs", "c10::Error::Error"),
        ("_ZTIN5torch8autograd4NodeE", "typeinfo for torch::autograd::Node"),
        ("_ZN3c10lsERSoNS_6DeviceE", "_ZN3c10lsERSoNS_6DeviceE"),
        ("plain_c", "plain_c"),
    ],
)
def test_symbols_are_shown_by_their_qualified_name(symbol, shown):
    assert demangle(symbol) == shown


def test_builds_for_several_releases_of_a_framework_need_only_one_that_fits(world):
    world.add("torch", files={"torch/lib/libc10.so": library("libc10.so", defines=("torch_v2",))})
    builds = {f"demo/lib{n}.so": library(None, "libc10.so", uses=(f"torch_v{n}",)) for n in (1, 2)}
    world.add("demo", files=builds)
    assert not world.check("demo", "torch").findings


@pytest.mark.parametrize(("offered", "expected"), [("torch_v2", "ok"), ("torch_v3", "fail")])
def test_so_do_modules_for_several_releases(world, offered, expected):
    world.add("torch", files={"torch/lib/libc10.so": library("libc10.so", defines=(offered,))})
    builds = {
        f"demo/ops{n}.so": module(f"ops{n}", "libc10.so", uses=(f"torch_v{n}",)) for n in (1, 2)
    }
    world.add("demo", files={**builds, "demo/core.so": module("core")})
    assert verdicts(world.check("demo", "torch"))["demo"] == expected
