import pytest

from pinguard.model.build import PythonChoice
from pinguard.targets.catalogue import UnknownImageError, describe_config
from tests.kit.described import find, state

UBUNTU = [
    "/bin/sh -c #(nop)  LABEL org.opencontainers.image.ref.name=ubuntu",
    "/bin/sh -c #(nop)  LABEL org.opencontainers.image.version=22.04",
]
BASE = {"CUDA_VERSION": "12.4.1", "NV_CUDA_CUDART_VERSION": "12.4.127-1"}
RUNTIME = {**BASE, "NV_CUDA_LIB_VERSION": "12.4.1-1"}


def blob(env=(), history=(), labels=(), name="example.org/base:1"):
    return describe_config(name, dict(env), history, dict(labels), arch=None, python=PythonChoice())


@pytest.mark.parametrize(
    ("tag", "floats"),
    [("", True), (":latest", True), (":1", False), (f"@sha256:{'a' * 64}", False)],
)
def test_a_floating_tag_is_said_to_float(tag, floats):
    notes = blob(RUNTIME, UBUNTU, name=f"example.org/base{tag}").notes
    assert any("floats" in note for note in notes) is floats


def test_env_and_history_give_cuda_cudnn_and_the_distribution():
    env = {**RUNTIME, "NV_CUDNN_VERSION": "9.1.0.70-1", "LD_LIBRARY_PATH": "/opt/lib"}
    target = blob(env, UBUNTU, {"org.opencontainers.image.version": "7.1"})
    assert (str(target.cuda), str(target.cudnn), target.nvcc) == ("12.4.1", "9.1.0", None)
    assert (target.distro.release, target.python.minor) == ("22.04", "3.10")
    assert target.env["LD_LIBRARY_PATH"] == "/opt/lib"
    assert (state(target, "libcublas.so.12"), state(target, "libcublas.so.13")) == (
        "there",
        "absent",
    )
    assert [each.gpu_libraries for each in target.doubts] == [False]


def test_what_the_flavour_lacks_of_its_own_toolkit_is_unsure():
    target = blob(BASE, UBUNTU)
    assert state(target, "libcudart.so.12") == "there"
    assert {state(target, s) for s in ("libcublas.so.12", "libcudnn.so.9")} == {"unsure"}


def test_packages_in_the_history_add_their_libraries():
    line = "RUN /bin/sh -c apt-get install -y libcudnn9-cuda-12=9.1.0.70-1 libcublas-13-0 && true"
    target = blob(BASE, [*UBUNTU, line])
    assert {state(target, s) for s in ("libcublas.so.13", "libcudnn.so.9")} == {"there"}


@pytest.mark.parametrize(
    ("history", "labels", "release"),
    [
        (["# debian.sh --arch 'amd64' out/ 'trixie' '@1760918400'"], {}, "13"),
        (["ADD alpine-minirootfs-3.21.3-x86_64.tar.gz / # buildkit"], {}, "3.21"),
        (["RUN curl https://example.org/compute/cuda/repos/ubuntu2004/x86_64/k.pub"], {}, "20.04"),
        ([], {"com.redhat.component": "ubi9-container"}, "9"),
        (
            [],
            {
                "org.opencontainers.image.ref.name": "ubuntu",
                "org.opencontainers.image.version": "24.04",
            },
            "24.04",
        ),
    ],
)
def test_a_base_image_leaves_its_distribution_behind(history, labels, release):
    assert blob(history=history, labels=labels).distro.release == release


def test_an_image_built_on_ngc_keeps_its_torch():
    env = {
        "CUDA_VERSION": "13.4.1.012",
        "CUDNN_VERSION": "9.26.0.5",
        "PYTORCH_VERSION": "2.14.0a0+b2c75dd",
        "LD_LIBRARY_PATH": "/usr/local/lib/python3.12/dist-packages/torch/lib",
    }
    target = blob(env)
    assert (str(target.nvcc), target.python.minor) == ("13.4.1", "3.12")
    assert str(target.files.installed(target.python)[0].version) == "2.14.0a0+b2c75dd"


def test_rocm_is_found_among_the_build_arguments():
    target = blob(history=[*UBUNTU, "RUN |2 ROCM_VERSION=6.4.1 AMDGPU_VERSION=6.4.1 /bin/sh -c x"])
    assert state(target, "libamdhip64.so.6") == "there"


def test_without_a_distribution_no_symbol_version_is_ruled_out():
    target = blob({"PYTHON_VERSION": "3.11.9"})
    assert str(target.python.version) == "3.11.9"
    assert find(target, "libc.so.6").facts.or_newer
    assert find(target, "libstdc++.so.6").facts.or_newer
    assert any("glibc 2.39 is assumed" in note for note in target.notes)


def test_a_history_that_speaks_of_cuda_without_a_release_rules_no_gpu_library_out():
    target = blob(history=[*UBUNTU, "COPY /usr/local/cuda /usr/local/cuda"])
    assert any(each.gpu_libraries for each in target.doubts)


@pytest.mark.parametrize(
    "env", [{}, {"PATH": "/bin"}, {"CUDA_VERSION": "next"}, {"CUDA_VERSION": "14.0.0"}]
)
def test_a_configuration_that_tells_too_little_is_an_unknown_image(env):
    with pytest.raises(UnknownImageError, match=r"example\.org/base:1"):
        blob(env)


@pytest.mark.parametrize(
    ("history", "release"),
    [
        (["ARG LAUNCHPAD_BUILD_ARCH", "LABEL org.opencontainers.image.version=22.04"], "22.04"),
        (
            [
                "umoci config --config.label org.opencontainers.image.version=26.04",
                "umoci config --config.label org.opencontainers.image.title=ubuntu",
            ],
            "26.04",
        ),
    ],
)
def test_ubuntu_is_known_without_the_label_of_its_name(history, release):
    assert blob(history=history).distro.release == release


def test_a_cuda_that_is_only_a_build_argument_gives_torch_and_no_toolkit():
    env = {"PYTORCH_VERSION": "2.5.1", "PATH": "/opt/conda/bin:/usr/bin"}
    target = blob(env, [*UBUNTU, "RUN |2 PYTORCH_VERSION=2.5.1 CUDA_VERSION=12.4.1 /bin/sh -c :"])
    assert (str(target.cuda), target.nvcc, target.python.minor) == ("12.4.1", None, "3.11")
    assert state(target, "libcublas.so.12") == "absent"
    assert "torch" in [each.name for each in target.files.installed(target.python)]
