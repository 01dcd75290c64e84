"""Packages that compile at install time."""

from tests.kit.world import SLIM, failures, library, module, versions


def torch(world, version, cuda):
    runtime = f"libcudart.so.{cuda}"
    files = {
        "torch/lib/libtorch_cuda.so": library("libtorch_cuda.so", runtime),
        f"torch/lib/{runtime}": library(runtime),
    }
    world.add("torch", version, files)


def test_a_source_build_against_another_cuda_major_pins_the_framework(world):
    for version, cuda in (("2.1", 12), ("2.2", 13), ("2.3", 13)):
        torch(world, version, cuda)
    world.sdist("flash-attn", "1.0", "torch", dynamic=True)
    (finding,) = failures(world.check("flash-attn"))
    assert (finding.kind, finding.package) == ("build-mismatch", "flash-attn")
    assert "--no-build-isolation" in finding.hint
    report = world.pin("flash-attn")
    assert [str(pin) for pin in report.constraints] == ["torch<2.2"]
    assert not failures(report)


def test_a_source_build_needs_nvcc(world):
    torch(world, "2.1", 12)
    world.sdist("flash-attn", "1.0", "torch")
    (finding,) = failures(world.check("flash-attn", image=SLIM))
    assert finding.missing == ("nvcc",)


def test_a_rule_says_which_dependency_a_build_would_pick(world):
    torch(world, "2.1", 12)
    world.native("transformer-engine-cu12", "3.0")
    world.sdist(
        "transformer-engine-torch", "3.0", "torch", "transformer-engine-cu13==3.0", dynamic=True
    )
    assert "transformer-engine-cu12" in versions(world.check("transformer-engine-torch"))


def test_a_build_that_picks_by_the_framework_follows_its_cuda_and_not_the_images(world):
    world.add("torch", requires=["nvidia-cudnn-cu13"])
    world.add("nvidia-cudnn-cu13")
    world.add("transformer-engine-cu12", "3.0")
    world.add("transformer-engine-cu13", "3.0")
    world.sdist(
        "transformer-engine-torch", "3.0", "torch", "transformer-engine-cu12==3.0", dynamic=True
    )
    report = world.check("transformer-engine-torch")
    assert [name for name in versions(report) if "engine-cu" in name] == ["transformer-engine-cu13"]
    assert not failures(report)


def test_what_is_reached_only_through_a_guess_warns_and_is_never_pinned(world):
    world.native("core", "1.0")
    world.native("core", "1.1", "libcublas.so.13")
    world.sdist("glue", "1.0", "core", dynamic=True)
    report = world.pin("glue")
    assert [(f.package, f.severity) for f in report.findings if f.missing] == [("core", "warn")]
    assert not report.constraints


def test_replacing_an_images_own_build_is_a_finding(world):
    torch(world, "2.1", 12)
    image = "nvcr.io/nvidia/pytorch:25.04-py3"
    world.add("demo", requires=["torch"])
    assert versions(world.check("demo", image=image))["torch"].startswith("2.7.0a0")
    kinds = [finding.kind for finding in world.check("torch==2.1", image=image).findings]
    assert "build-mismatch" in kinds


def test_a_wheel_whose_libraries_are_all_for_another_machine_is_not_ok(world):
    files = {"demo/core.so": module("core")}
    world.add("demo", files=files, tag="py3-none-manylinux_2_17_aarch64")
    (finding,) = world.check("demo", arch="aarch64").findings
    assert (finding.kind, finding.severity) == ("build-mismatch", "warn")
    world.add("pure", files={"pure/helper.so": library("helper.so")}, tag="py3-none-any")
    assert not world.check("pure", arch="aarch64").findings
