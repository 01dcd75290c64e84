import pytest

from pinguard.data import table
from pinguard.model.build import Build, PythonChoice, UncheckedStep
from pinguard.model.elf import Elf
from pinguard.model.source import Source
from pinguard.targets.extend import extend
from pinguard.targets.root import read_root
from tests.kit.described import find, image, install, state
from tests.kit.needs import need_root_folder

SLIM = "python:3.11-slim-bookworm"
JAMMY = "nvidia/cuda:12.4.1-base-ubuntu22.04"
NGC = "nvcr.io/nvidia/pytorch:25.06-py3"


@pytest.mark.parametrize(
    ("name", "packages", "sonames"),
    [
        (SLIM, "libgl1", "libGL.so.1 libX11.so.6 libxcb.so.1"),
        (SLIM, "libgl1:amd64", "libGL.so.1"),
        (SLIM, "g++:amd64", "libgomp.so.1"),
        (SLIM, "ffmpeg", "libavcodec.so.59 libGL.so.1 libglib-2.0.so.0"),
        (SLIM, "build-essential", "libgomp.so.1 libatomic.so.1"),
        (SLIM, "libopenmpi-dev", "libmpi.so.40"),
        (SLIM, "mpich", "libmpich.so.12"),
        (SLIM, "libopenblas-dev", "libopenblas.so.0 libblas.so.3"),
        (SLIM, "libsndfile-dev", "libsndfile.so.1 libsndfile.so"),
        ("python:3.11-slim-trixie", "libglib2.0-0", "libgthread-2.0.so.0"),
        ("python:3.11-slim-trixie", "ffmpeg libmagic1", "libavcodec.so.61 libmagic.so.1"),
        ("debian:13", "git openmpi-bin", "libcurl-gnutls.so.4 libopen-pal.so.80"),
        ("ubuntu:24.04", "libglib2.0-0t64 libgl1-mesa-glx", "libglib-2.0.so.0 libGL.so.1"),
        ("ubuntu:24.04", "ffmpeg openmpi-bin", "libavcodec.so.60 libmpi.so.40"),
        (JAMMY, "ffmpeg libjpeg-dev", "libavcodec.so.58 libjpeg.so.8"),
        (JAMMY, "python3-dev", "libpython3.10.so.1.0"),
        (JAMMY, "python3.12-dev python3.12-venv", "libpython3.12.so.1.0"),
        (JAMMY, "cuda-libraries-12-4", "libcublas.so.12 libcufft.so.11"),
        (JAMMY, "libcublas-dev-11-8", "libcublas.so.11 libcublas.so"),
        (JAMMY, "libcudnn9-cuda-12 libcudnn8", "libcudnn_ops.so.9 libcudnn.so.8"),
        (JAMMY, "cudnn-cuda-12", "libcudnn.so.9 libcudnn.so"),
        (JAMMY, "pip libasound-dev libmlx5-1", "libasound.so.2 libmlx5.so.1"),
        (JAMMY, "libnccl2 libnvinfer10 cuda-cupti-12-4", "libnccl.so.2 libnvinfer.so.10"),
        (JAMMY, "git curl wget vim tmux ca-certificates tzdata locales cuda-keyring", "libz.so.1"),
    ],
)
def test_an_apt_package_brings_its_libraries_and_no_unknown_ones(name, packages, sonames):
    target = install(image(name), packages)
    assert {s: state(target, s) for s in sonames.split()} == dict.fromkeys(sonames.split(), "there")
    assert target.doubts == ()


def test_a_known_package_leaves_other_libraries_absent():
    target = install(image(SLIM), "libgl1 git curl")
    assert state(target, "libglib-2.0.so.0") == "absent"


def test_recommended_packages_count_unless_they_are_switched_off():
    assert state(install(image(JAMMY), "python3-pip", recommends=True), "libgomp.so.1") == "there"
    assert state(install(image(JAMMY), "python3-pip"), "libgomp.so.1") == "absent"


def test_a_number_that_moves_between_releases_is_unsure_on_ubuntu_only():
    assert state(install(image(JAMMY), "libgdal-dev"), "libgdal.so.30") == "unsure"
    assert state(install(image(SLIM), "libgdal-dev"), "libgdal.so.30") == "absent"


def test_a_package_that_only_one_suite_has_settles_no_number_on_ubuntu():
    target = install(image("ubuntu:24.04"), "software-properties-common")
    assert state(target, "libglib-2.0.so.0") == "there"
    assert state(target, "libicuuc.so.74") == "unsure"


def test_a_rocm_library_whose_number_was_not_seen_is_unsure():
    assert state(image("rocm/dev-ubuntu-22.04:5.7.1-complete"), "librocblas.so.3") == "unsure"


def test_debians_own_rocm_does_not_excuse_a_wheel_for_another():
    target = install(image("rocm/dev-ubuntu-24.04:6.4.1"), "libopenmpi-dev")
    assert state(target, "libamdhip64.so.7") == "absent"


def test_a_package_that_is_removed_again_leaves_its_dependencies():
    target = install(image(SLIM), "libgl1 build-essential build-essential- libgl1-")
    assert (state(target, "libgomp.so.1"), state(target, "libGL.so.1")) == ("there", "absent")
    target = install(image(SLIM), "build-essential libgomp1 build-essential-")
    assert state(target, "libgomp.so.1") == "there"


@pytest.mark.parametrize(
    ("package", "gpu"),
    [
        ("acme-agent", False),
        ("libcurl5", False),
        ("nvidia-cuda-toolkit", True),
        ("cuda-toolkit", True),
        ("cuda-toolkit-14-0", True),
        ("tensorrt", True),
        ("rocm-libs", True),
    ],
)
def test_an_unknown_package_adds_unknown_libraries_at_its_line(package, gpu):
    (unknown,) = install(image(JAMMY), package).doubts
    assert (unknown.source, unknown.gpu_libraries) == (Source("Dockerfile", 3), gpu)


def test_every_name_that_stands_for_debian_packages_is_known():
    facts = table("os-packages")
    names = [*facts["apt"], *(f"python3.12-{part}" for part in facts["python-parts"] if part)]
    assert install(image("ubuntu:22.04"), " ".join(names)).doubts == ()


def test_a_toolkit_from_apt_gives_cuda_and_nvcc_to_a_plain_image():
    target = install(image("ubuntu:22.04"), "cuda-toolkit-12-4")
    assert (str(target.cuda), str(target.nvcc)) == ("12.4", "12.4")
    assert target.files.library("/usr/local/cuda/lib64/libcupti.so.12")


def test_a_newer_toolkit_takes_the_link_and_an_older_one_does_not():
    def home(package):
        target = install(image(JAMMY), package)
        return target.files.library("/usr/local/cuda/lib64/libcudart.so.12").path.split("/")[3]

    assert (home("cuda-cudart-12-8"), home("cuda-cudart-12-1")) == ("cuda-12.8", "cuda-12.4")


def test_amds_packages_follow_the_images_rocm_or_their_own_number():
    target = install(image("rocm/dev-ubuntu-24.04:6.4.1"), "hipblas-dev miopen-hip")
    assert {state(target, s) for s in ("libhipblas.so.2", "librocblas.so.4")} == {"there"}
    assert state(install(image("ubuntu:24.04"), "rocm-libs7.0.2"), "librocblas.so.5") == "there"


@pytest.mark.parametrize(
    ("package", "open_ended"), [("g++-13", True), ("libstdc++6", True), ("g++-12", False)]
)
def test_a_newer_compiler_may_bring_a_newer_libstdcxx(package, open_ended):
    assert find(install(image(JAMMY), package), "libstdc++.so.6").facts.or_newer == open_ended


def test_dnf_puts_mpi_off_the_search_path():
    target = install(image("rockylinux:9"), "mesa-libGL openmpi-devel", installer="dnf")
    assert (state(target, "libGL.so.1"), state(target, "libmpi.so.40")) == ("there", "absent")
    assert target.files.locate("libmpi.so.40") == ["/usr/lib64/openmpi/lib/libmpi.so.40"]


def test_apk_packages_are_fully_known_or_add_unknown_libraries():
    target = install(image("python:3.12-alpine"), "libstdc++", installer="apk")
    assert (state(target, "libstdc++.so.6"), target.doubts) == ("there", ())
    assert install(target, "build-base", installer="apk").doubts


@pytest.mark.parametrize(
    ("value", "expanded"),
    [
        ("/opt/lib:${LD_LIBRARY_PATH}", "/opt/lib:/usr/local/cuda/lib64"),
        ("/opt/lib:${UNSET}", "/opt/lib:"),
        ("/opt/lib${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}", "/opt/lib:/usr/local/cuda/lib64"),
        ("/opt/lib${UNSET:+:${UNSET}}", "/opt/lib"),
        ("${UNSET:-/opt}/lib", "/opt/lib"),
    ],
)
def test_env_lines_see_the_base_images_values(value, expanded):
    base = image("nvidia/cuda:12.9.0-base-ubuntu24.04")
    assert extend(base, Build(env={"LD_LIBRARY_PATH": value})).env["LD_LIBRARY_PATH"] == expanded


def test_a_folder_in_ld_so_conf_is_searched():
    build = Build(library_folders=("/usr/local/cuda/compat",))
    assert state(extend(image(JAMMY), build), "libcuda.so.1") == "there"


def test_only_an_unchecked_step_that_could_install_libraries_adds_unknown_ones():
    steps = (
        UncheckedStep("a clone"),
        UncheckedStep("a script", system_libraries=True),
        UncheckedStep("a run file", gpu_libraries=True),
    )
    unknown = extend(image(SLIM), Build(gaps=steps)).doubts
    assert [(d.reason, d.gpu_libraries) for d in unknown] == [
        ("a script", False),
        ("a run file", True),
    ]


@pytest.mark.parametrize(
    ("choice", "sees_torch"),
    [
        ({}, True),
        ({"version": "3.12", "provider": "os"}, True),
        ({"prefix": "/opt/venv"}, True),
        ({"prefix": "/opt/venv", "isolated": True}, False),
        ({"provider": "uv", "isolated": True}, False),
        ({"version": "3.11", "provider": "uv"}, False),
        ({"version": "3.12", "provider": "conda", "prefix": "/opt/conda/envs/a"}, False),
    ],
)
def test_a_python_sees_the_images_torch_or_not_however_often_it_is_chosen(choice, sees_torch):
    once = image(NGC, **choice)
    twice = extend(once, Build(python=PythonChoice(**choice)))
    assert twice == once
    assert bool(twice.files.installed(twice.python)) == sees_torch


def test_a_conda_python_brings_its_own_libstdcxx_and_unknown_libraries():
    target = image("ubuntu:20.04", version="3.11", provider="conda")
    library = find(target, "libstdc++.so.6")
    assert (library.path, library.facts.or_newer) == ("/opt/conda/lib/libstdc++.so.6", True)
    assert target.doubts


@pytest.mark.system
def test_packages_lie_over_an_exact_target_and_leave_what_was_read():
    real = read_root(need_root_folder("slim"), python=None, arch=None)
    target = install(real, "libgl1 zlib1g libexpat1")
    assert (state(real, "libGL.so.1"), state(target, "libGL.so.1")) == ("absent", "there")
    assert isinstance(find(target, "libexpat.so.1").facts, Elf)
    assert target.files.symbols(find(target, "libexpat.so.1").path).exports
    assert target.files.installed(target.python) == list(real.files.installed(real.python))


@pytest.mark.parametrize(
    ("package", "soname"),
    [
        ("git", "libnsl.so.1"),
        ("libncurses5", "libncurses.so.5"),
        ("libffi7", "libffi.so.7"),
    ],
)
def test_an_older_number_stays_beside_the_one_that_ubuntu_usually_has(package, soname):
    assert state(install(image("ubuntu:22.04"), package), soname) == "there"


def test_python_is_no_longer_assumed_once_the_build_installs_it():
    assert "assumed" in install(image(JAMMY), "git").notes[0]
    target = install(image(JAMMY), "python3-pip")
    assert target.notes == ()
    assert ("Python", "3.10", "Dockerfile:3") in target.provenance
