import random

import pytest
from packaging.version import Version

from pinguard.data import table
from pinguard.model.config import ImageFacts
from pinguard.model.errors import PinguardError
from pinguard.model.source import Source
from pinguard.targets.catalogue import UnknownImageError
from pinguard.targets.root import read_root
from tests.kit.described import find, image, state
from tests.kit.needs import need_root_folder

DEVEL = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
DIGEST = "sha256:" + "0" * 64


def examples():
    for pattern, entry in table("images")["repository"].items():
        name = pattern.replace("[0-9]*", "9").replace("dev-*", "dev-ubuntu-24.04")
        yield f"{name}:{entry['example']}"


def summary(target):
    parts = (target.cuda, target.cudnn, target.rocm, target.python.minor, target.libc.version)
    return " ".join(str(part or "-") for part in parts)


@pytest.mark.parametrize(
    ("name", "cuda_cudnn_rocm_python_libc"),
    [
        (DEVEL, "12.9.0 9 - 3.12 2.39"),
        ("nvcr.io/nvidia/cuda:11.0.3-cudnn8-runtime-ubuntu20.04", "11.0.3 8 - 3.8 2.31"),
        ("nvidia/cuda:13.9.7-base-ubuntu26.04", "13.9.7 - - 3.14 2.43"),
        ("nvidia/cuda:12.3.2-cudnn9-devel-rockylinux9", "12.3.2 9.0 - 3.9 2.34"),
        ("nvidia/cuda:11.8.0-runtime-centos7", "11.8.0 - - 3.6 2.17"),
        ("nvidia/cuda:13.0.0-runtime-azl3", "13.0.0 - - 3.12 2.38"),
        ("nvcr.io/nvidia/pytorch:24.10-py3", "12.6.2 9.5.0 - 3.10 2.35"),
        ("nvcr.io/nvidia/pytorch:26.12-py3", "13.5.1 9.29.0 - 3.14 2.43"),
        ("nvcr.io/nvidia/tritonserver:25.04-vllm-python-py3", "12.9.0 9 - 3.12 2.39"),
        ("nvcr.io/nvidia/tritonserver:25.10-trtllm-python-py3", "12.9.1 9.10.2 - 3.12 2.39"),
        ("nvcr.io/nvidia/tritonserver:25.10-py3-min", "13.0.2 9 - 3.12 2.39"),
        ("pytorch/pytorch:2.1.0-cuda12.1-cudnn8-devel", "12.1 - - 3.10 2.31"),
        ("pytorch/pytorch:2.10.0-cuda12.8-cudnn9-runtime", "12.8 - - 3.12 2.39"),
        ("rocm/dev-ubuntu-22.04:6.4.1-complete", "- - 6.4.1 3.10 2.35"),
        ("rocm/dev-almalinux-8:6.2", "- - 6.2 3.6 2.28"),
        ("rocm/pytorch:rocm6.0_ubuntu20.04_py3.9_pytorch_2.1.1", "- - 6.0 3.9 2.31"),
        ("python:3.11-slim-bookworm", "- - - 3.11 2.36"),
        ("python:3.15-rc-slim", "- - - 3.15 2.41"),
        ("python:3.12-alpine3.19", "- - - 3.12 1.2.4"),
        ("ghcr.io/astral-sh/uv:0.9.2-python3.12-bookworm-slim", "- - - 3.12 2.36"),
        ("ubuntu:jammy-20240111", "- - - 3.10 2.35"),
        ("debian:12.5-slim", "- - - 3.11 2.36"),
        ("alpine:3.40.1", "- - - 3.12 1.2.5"),
        ("rockylinux:9.3.20231119-minimal", "- - - 3.9 2.34"),
        ("amazonlinux:2023.6.20250303.0", "- - - 3.9 2.34"),
        ("registry.access.redhat.com/ubi8/ubi-minimal:8.10", "- - - 3.6 2.28"),
    ],
)
def test_a_tag_tells_what_the_image_has(name, cuda_cudnn_rocm_python_libc):
    assert summary(image(name)) == cuda_cudnn_rocm_python_libc


@pytest.mark.parametrize("arch", ["x86_64", "aarch64"])
@pytest.mark.parametrize("name", list(examples()))
def test_every_example_tag_gives_a_target_whose_cache_leads_to_files(name, arch):
    target = image(name, arch=arch)
    assert (target.name, target.arch, target.exact) == (name, arch, False)
    assert state(target, "libz.so.1") == "there"
    assert all(target.files.library(path).path == path for path in target.ld_cache.values())


def test_every_month_of_ngc_has_a_toolkit_and_cudnn():
    for month, row in table("ngc")["months"].items():
        target = image(f"nvcr.io/nvidia/pytorch:{month}-py3")
        assert state(target, f"libcublas.so.{row['cuda'][:2]}") == "there"
        assert state(target, f"libcudnn.so.{row['cudnn'][0]}") == "there"


@pytest.mark.parametrize(
    ("name", "there", "absent"),
    [
        ("nvidia/cuda:12.6.3-base-ubuntu22.04", "libcudart.so.12", "libcublas.so.12 libnccl.so.2"),
        (
            "nvidia/cuda:12.6.3-runtime-ubuntu22.04",
            "libcufft.so.11 libcusolver.so.11 libnvJitLink.so.12 libnvToolsExt.so.1 libnccl.so.2",
            "libcudnn.so.9 libcupti.so.12 libcudart.so libgomp.so.1 libcuda.so.1 libGL.so.1",
        ),
        (
            DEVEL,
            "libcudnn_graph.so.9 libcupti.so.12 libcublas.so libnvrtc-builtins.so.12.9",
            "libcublas.so.13 libcudnn.so.8 libnvToolsExt.so.1 libcuda.so.1 libnvvm.so.4",
        ),
        (
            "nvidia/cuda:11.0.3-runtime-ubuntu20.04",
            "libcudart.so.11.0 libcusolver.so.10 libnvrtc.so.11.0",
            "libcudart.so.11 libcufile.so.0 libnvJitLink.so.11",
        ),
        (
            "nvidia/cuda:13.0.2-runtime-ubuntu24.04",
            "libcufft.so.12 libcusparse.so.12 libcusolver.so.12 libcurand.so.10",
            "libcufft.so.11 libcublas.so.12",
        ),
        ("nvidia/cuda:12.1.1-devel-ubuntu20.04", "libgomp.so.1", "libcudnn.so.8"),
        ("nvidia/cuda:12.2.0-runtime-ubuntu22.04", "libcublas.so.12", "libnccl.so.2"),
        (
            "python:3.11-slim-bookworm",
            "libsqlite3.so.0 libbz2.so.1.0 libpython3.11.so.1.0 libstdc++.so.6",
            "libgomp.so.1 libGL.so.1 libglib-2.0.so.0 libxcb.so.1 libexpat.so.1",
        ),
        ("python:3.11.9-slim-bookworm", "libexpat.so.1", "libgomp.so.1"),
        ("python:3.11-bookworm", "libgomp.so.1 libglib-2.0.so.0 libexpat.so.1", "libGL.so.1"),
        ("ubuntu:22.04", "libssl.so.3 libexpat.so.1", "libssl.so.1.1 libpython3.10.so.1.0"),
        ("ubuntu:18.04", "libtinfo.so.5 libffi.so.6", "libtinfo.so.6 libncursesw.so.6"),
        ("ubuntu:20.04", "libssl.so.1.1 libffi.so.7", "libssl.so.3 libffi.so.8"),
        ("python:3.12-alpine", "libc.musl-x86_64.so.1 libffi.so.8", "libstdc++.so.6 libc.so.6"),
        ("rocm/dev-ubuntu-24.04:6.4.1", "libamdhip64.so.6 libamd_comgr.so.3", "librocblas.so.4"),
        ("rocm/dev-ubuntu-24.04:7.0.2-complete", "libhipblas.so.3", "libamdhip64.so.6"),
        ("rocm/dev-ubuntu-24.04:10.1.0-full", "libamdhip64.so.7", "libamdhip64.so.10"),
        ("pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime", "libgomp.so.1", "libcublas.so.12"),
        ("pytorch/pytorch:2.3.1-cuda12.1-cudnn8-runtime", "libcublas.so.12", "libcudnn.so.8"),
        ("nvcr.io/nvidia/pytorch:25.06-py3", "libmpi.so.40 libnvinfer.so.10", "libcublas.so.13"),
    ],
)
def test_an_image_has_the_libraries_of_its_flavour(name, there, absent):
    target = image(name)
    expected = dict.fromkeys(there.split(), "there") | dict.fromkeys(absent.split(), "absent")
    assert {soname: state(target, soname) for soname in expected} == expected


@pytest.mark.parametrize(
    ("name", "incomplete"),
    [
        ("nvidia/cuda:12.9.0-cudnn-runtime-ubuntu24.04", False),
        ("python:3.12-slim", False),
        ("python:3.12-alpine", False),
        ("debian:13", False),
        (DEVEL, True),
        ("nvidia/cuda:12.9.0-runtime-ubi9", True),
        ("python:3.12", True),
        ("nvcr.io/nvidia/tensorrt:25.06-py3", True),
        ("rocm/dev-ubuntu-24.04:6.4.1", True),
    ],
)
def test_only_a_minimal_image_rules_out_an_ordinary_library(name, incomplete):
    unknown = image(name).doubts
    assert bool(unknown) == incomplete
    assert not any(each.gpu_libraries for each in unknown)


@pytest.mark.parametrize(
    ("name", "ruled_out"),
    [(DEVEL, True), ("nvidia/cuda:12.9.0-devel-ubi9", False), ("nvidia/pytorch:25.06-py3", False)],
)
def test_only_ubuntus_devel_is_known_to_lack_libnuma(name, ruled_out):
    assert all("libnuma.so.1" in each.ruled_out for each in image(name).doubts) == ruled_out


@pytest.mark.system
@pytest.mark.parametrize(("root", "name"), [("slim", "debian:12"), ("trixie", "debian:13")])
def test_a_described_debian_has_every_library_and_version_of_the_real_one(root, name):
    real, described = read_root(need_root_folder(root), python=None, arch=None), image(name)
    assert real.libc.version == described.libc.version
    assert set(real.ld_cache) <= set(described.ld_cache)
    for soname in ("libc.so.6", "libstdc++.so.6", "libgcc_s.so.1"):
        defined = find(real, soname).facts.version_defs
        assert (
            find(real, soname).path.split("/")[:-1] == find(described, soname).path.split("/")[:-1]
        )
        for newest in find(described, soname).facts.newest:
            family, number = newest.split("_")
            numbers = [v.partition("_")[2] for v in defined if v.startswith(f"{family}_")]
            assert max(Version(n) for n in numbers if n[0].isdigit()) == Version(number)


@pytest.mark.parametrize(("arch", "folder"), [("amd64", "x86_64"), ("aarch64", "sbsa")])
def test_every_way_to_the_toolkit_ends_at_one_real_path(arch, folder):
    files = image(DEVEL, arch=arch).files
    real = f"/usr/local/cuda-12.9/targets/{folder}-linux/lib/libcublas.so.12"
    for way in ("cuda/lib64", "cuda-12/lib64", "cuda-12.9//lib64/.", "cuda/lib64/../lib"):
        assert files.library(f"/usr/local/{way}/libcublas.so.12").path == real
    assert files.library("/usr/local/cuda/lib/libcublas.so.12") is None
    assert files.locate("libcublas.so.12") == [real]
    assert "libcublas.so.12" in files.names("/usr/local/cuda/lib64")


def test_the_compat_driver_lies_off_the_search_path():
    target = image(DEVEL)
    assert target.files.library("/usr/local/cuda/compat/libcuda.so.1")
    assert state(target, "libcuda.so.1") == "absent"
    assert target.env["NVIDIA_REQUIRE_CUDA"].startswith("cuda>=12.9 brand=tesla,driver>=535,")


@pytest.mark.parametrize(
    ("release", "path"),
    [
        ("12.8.0", "/usr/local/nvidia/lib:/usr/local/nvidia/lib64"),
        ("12.8.1", "/usr/local/cuda/lib64"),
        ("13.1.0", "/usr/local/nvidia/lib:/usr/local/nvidia/lib64:/usr/local/cuda/lib64"),
    ],
)
def test_the_library_path_follows_the_release(release, path):
    assert image(f"nvidia/cuda:{release}-base-ubuntu24.04").env["LD_LIBRARY_PATH"] == path


@pytest.mark.parametrize(
    ("name", "soname", "newest"),
    [
        ("ubuntu:20.04", "libm.so.6", ("GLIBC_2.31",)),
        ("ubuntu:20.04", "ld-linux-x86-64.so.2", ("GLIBC_2.31",)),
        ("ubuntu:20.04", "libstdc++.so.6", ("GLIBCXX_3.4.28", "CXXABI_1.3.12")),
        ("rockylinux:9", "libc.so.6", ("GLIBC_2.35",)),
        ("rocm/dev-ubuntu-24.04:6.3.3", "libamdhip64.so.6", ("hip_6.3",)),
        ("rocm/dev-ubuntu-24.04:10.0.0-full", "libamdhip64.so.7", ("hip_7.15",)),
    ],
)
def test_a_library_says_its_newest_symbol_versions(name, soname, newest):
    facts = find(image(name), soname).facts
    assert (facts.newest, facts.or_newer) == (newest, False)


def test_an_old_glibc_lacks_the_versions_without_a_number():
    assert "GLIBC_ABI_DT_RELR" in find(image("ubuntu:20.04"), "libc.so.6").facts.lacks
    assert not find(image("debian:12"), "libc.so.6").facts.lacks


@pytest.mark.parametrize(
    ("tag", "debian", "floats"),
    [
        ("3.11-slim", "13", True),
        ("latest", "13", True),
        ("3-slim-bookworm", "12", True),
        ("3.11-slim-bookworm", "12", False),
        ("3.11.13-slim", "13", False),
        ("3.11.12-slim", "12", False),
        ("3.11.3", "11", False),
        ("3.9.5", "10", False),
        ("3.9-slim", "13", False),
        ("3.8-slim", "12", False),
        ("3.14.0", "13", False),
    ],
)
def test_a_python_tag_has_the_suite_on_which_it_was_last_built(tag, debian, floats):
    target = image(f"python:{tag}")
    assert target.distro.release == debian
    assert any("floats" in note for note in target.notes) == floats


@pytest.mark.parametrize(
    ("name", "mirrored"),
    [
        ("docker.io/python:3.12-slim-bookworm", False),
        ("index.docker.io/library/python:3.12-slim-bookworm", False),
        ("public.ecr.aws/docker/library/python:3.12-slim-bookworm", False),
        (f"python:3.12-slim-bookworm@{DIGEST}", False),
        ("harbor.example.org:8443/hub/library/python:3.12-slim-bookworm", True),
    ],
)
def test_a_registry_or_digest_does_not_hide_a_known_image(name, mirrored):
    target = image(name)
    assert summary(target) == "- - - 3.12 2.36"
    assert any("mirror" in note for note in target.notes) == mirrored


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nvidia/cuda:12.9-devel-ubuntu24.04", "such as 12.9.1-cudnn-devel-ubuntu24.04"),
        ("nvidia/cuda", "the tag latest floats"),
        ("nvidia/cuda:12.9.0-cudnn-base-ubuntu24.04", "does not read as a tag"),
        ("nvidia/cuda:11.8.0-cudnn-devel-ubuntu22.04", "as in 11.8.0-cudnn8-devel-ubuntu22.04"),
        ("nvidia/cuda:14.0.0-devel-ubuntu24.04", "the catalogue is older than this tag"),
        ("nvidia/cuda:12.9.0-devel-ubuntu24.05", "it has ubuntu 18.04, 20.04"),
        ("nvida/cuda:12.9.0-devel-ubuntu24.04", "did you mean nvidia/cuda?"),
        ("nvcr.io/nvidia/tensorrt:21.01-py3", "not 21.01"),
        ("nvcr.io/nvidia/tritonserver:26.10-trtllm-python-py3", "images up to 26.07"),
        ("rocm/dev-ubuntu-24.04:9.0", "ROCm 5, 6, 7, 10, not of 9.0"),
        ("pytorch/pytorch:latest", "only its registry knows"),
        ("vllm/vllm-opnai:v0.9.0", "did you mean vllm/vllm-openai?"),
        ("tensorflow/tensorflow:2.16.1-gup", "does not read like tensorflow/tensorflow:2"),
        ("debian:sid", "the tag sid floats"),
        ("nvidia/cuda:12.9-devel-ubuntu24.04", "does not read as a tag"),
        ("python:3.12-slim-bokworm", "bokworm is no distribution"),
        ("python:3.12-noble", "built on Debian and Alpine"),
        ("python:2.7", "does not read as a tag"),
        ("registry.example.org/python:3.12", "the catalogue does not have it"),
        ("registry.example.org/team/python:3.12", "the catalogue does not have it"),
        (f"python@{DIGEST}", "a digest alone"),
    ],
)
def test_an_unknown_image_gets_its_cause_and_the_ways_out(name, cause):
    with pytest.raises(UnknownImageError) as caught:
        image(name)
    assert cause in caught.value.message
    assert f"pinguard snapshot {name}" in caught.value.hint


def test_any_mistyped_name_is_described_or_refused_with_a_message():
    rng, names = random.Random(7), list(examples())
    outcomes = set()
    for _ in range(1500):
        name = rng.choice(names)
        at = rng.randrange(len(name))
        typo = name[:at] + rng.choice(["", *"0179.-_:/@ax"]) + name[at + rng.randrange(3) :]
        try:
            outcomes.add(image(typo).name == typo)
        except PinguardError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_an_unknown_architecture_is_refused():
    with pytest.raises(PinguardError, match="unknown architecture riscv64"):
        image("debian:12", arch="riscv64")


def test_an_image_without_python_gets_its_distributions_and_says_so():
    assert "python3 (3.12) is assumed" in image(DEVEL).notes[0]
    assert image(DEVEL, provider="os").notes == ()


@pytest.mark.parametrize("version", ["3.11", "3.11.9", "python3.11", "/usr/bin/python3.11"])
@pytest.mark.parametrize("name", [DEVEL, "python:3.13-slim", "nvcr.io/nvidia/pytorch:25.06-py3"])
def test_the_python_that_is_asked_for_is_honoured_and_has_no_packages(name, version):
    target = image(name, version=version)
    assert target.python.minor == "3.11"
    assert "/python3.11/" in target.python.site_packages[0]
    assert target.files.installed(target.python) == []


def test_a_free_threaded_python_has_its_own_folder():
    python = image("python:3.13-slim", version="3.13t").python
    assert python.free_threaded
    assert "/python3.13t/" in python.site_packages[0]


def test_a_python_that_names_no_release_is_refused():
    with pytest.raises(PinguardError, match="names no release of Python 3"):
        image(DEVEL, version="/opt/venv/bin/python")


@pytest.mark.parametrize(
    ("name", "packages", "offer"),
    [
        (
            "pytorch/pytorch:2.8.0-cuda12.8-cudnn9-runtime",
            "torch==2.8.0+cu128 torchvision==0.23.0+cu128 torchaudio==2.8.0+cu128",
            "libcudnn.so.9",
        ),
        (
            "pytorch/pytorch:2.0.1-cuda11.7-cudnn8-runtime",
            "torch==2.0.1 torchvision==0.15.2 torchaudio==2.0.2",
            "libcudart.so.11.0",
        ),
        (
            "nvcr.io/nvidia/pytorch:25.10-py3",
            "torch==2.9.0a0+nv25.10 torchvision==0.24.0a0+nv25.10",
            "libtorch_cuda.so",
        ),
        (
            "rocm/pytorch:rocm10.0_ubuntu26.04_py3.14_pytorch_release_2.13.0",
            "torch==2.13.0+rocm10.0 torchvision==0.28.0+rocm10.0",
            "libtorch_hip.so",
        ),
    ],
)
def test_an_image_comes_with_its_torch_unread(name, packages, offer):
    target = image(name)
    installed = [d for d in target.files.installed(target.python) if d.version.local != "unknown"]
    assert [f"{each.name}=={each.version}" for each in installed] == packages.split()
    assert all(each.unread for each in installed)
    assert offer in installed[0].offers


def test_ngc_sets_its_own_constraint_file_from_25_03():
    assert "PIP_CONSTRAINT" not in image("nvcr.io/nvidia/pytorch:25.02-py3").env
    env = image("nvcr.io/nvidia/pytorch:25.03-py3").env
    assert env["PIP_CONSTRAINT"] == "/etc/pip/constraint.txt"


def test_stated_facts_describe_a_private_image():
    facts = ImageFacts(
        "registry.example.org/ml/*",
        distro="ubuntu22.04",
        python="3.11",
        cuda="12.4",
        cudnn="9",
        libraries=("libacme.so.2",),
        os_packages=("libgl1",),
        source=Source("pinguard.toml", 4),
    )
    target = image("registry.example.org/ml/base:7", facts=[facts])
    assert summary(target) == "12.4 9 - 3.11 2.35"
    assert {state(target, s) for s in ("libacme.so.2", "libGL.so.1", "libcublas.so.12")} == {
        "there"
    }
    assert ("CUDA", "12.4", "pinguard.toml:4") in target.provenance
    assert target.doubts
    assert not any(each.gpu_libraries for each in target.doubts)


def test_stated_facts_can_start_from_a_known_image_and_fit_any_tag():
    facts = ImageFacts("example.org:5000/base", like="nvcr.io/nvidia/pytorch:25.06-py3")
    target = image(f"example.org:5000/base:2@{DIGEST}", facts=[facts])
    assert target.name.startswith("example.org")
    assert summary(target) == "12.9.1 9.10.2 - 3.12 2.39"
    assert "torch" in [each.name for each in target.files.installed(target.python)]


def test_stated_cuda_and_python_replace_those_of_the_image_it_is_like():
    facts = ImageFacts("base", like="python:3.12-slim-bookworm", python="3.12.4", cuda="13.0")
    target = image("base", facts=[facts])
    assert summary(target) == "13.0 - - 3.12 2.36"
    assert target.python.site_packages == ("/usr/local/lib/python3.12/site-packages",)


@pytest.mark.parametrize(
    ("stated", "cause"),
    [
        ({"cuda": "twelve"}, "cuda = 'twelve' is no version"),
        ({"python": "2.7"}, "names no release of Python 3"),
        ({"distro": "plan9"}, "plan9 is no distribution"),
        ({"like": "acme/base:1"}, "the catalogue does not have it"),
    ],
)
def test_facts_that_cannot_be_used_are_refused_at_their_line(stated, cause):
    with pytest.raises(PinguardError) as caught:
        image("base", facts=[ImageFacts("base", source=Source("pinguard.toml", 4), **stated)])
    assert not isinstance(caught.value, UnknownImageError)
    assert str(caught.value).startswith("pinguard.toml:4: ")
    assert cause in caught.value.message


def test_the_first_tags_of_cuda_11_have_no_patch_number():
    target = image("nvidia/cuda:11.1-cudnn8-runtime-ubuntu20.04")
    assert [state(target, f"libcublas.so.{major}") for major in (11, 12)] == ["there", "absent"]


@pytest.mark.parametrize(("folder", "arch"), [("arm64v8", "aarch64"), ("amd64", "x86_64")])
def test_docker_hubs_folder_for_one_machine_holds_its_own_images(folder, arch):
    target = image(f"{folder}/python:3.12-slim-bookworm")
    assert (summary(target), target.arch) == ("- - - 3.12 2.36", arch)
