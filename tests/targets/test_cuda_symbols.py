import pytest

from pinguard.model.elf import Unread
from pinguard.targets.root import read_root
from tests.kit.described import find, image
from tests.kit.needs import need_root_folder


def symbols(release, soname):
    target = image(f"nvidia/cuda:{release}-cudnn9-runtime-ubuntu22.04")
    return target.files.symbols(find(target, soname).path)


def test_an_older_toolkit_lacks_what_a_later_minor_added():
    assert symbols("12.4.1", "libcudart.so.12").since["cudaLibraryLoadData"] == "CUDA 12.8"
    assert "cudaLibraryLoadData" not in symbols("12.8.0", "libcudart.so.12").since
    assert "cudaMalloc" not in symbols("12.0.0", "libcudart.so.12").since


def test_a_symbol_that_only_gained_a_version_is_not_new():
    assert "cufftCreate" not in symbols("12.1.1", "libcufft.so.11").since


def test_nvjitlink_has_the_entry_points_of_its_own_minor_and_those_before():
    since = symbols("12.4.0", "libnvJitLink.so.12").since
    assert "__nvJitLinkCreate_12_4" not in since
    assert since["__nvJitLinkCreate_12_5"] == "CUDA 12.5"


def test_a_new_patch_release_counts_as_the_last_one_of_its_minor():
    assert symbols("12.6.9", "libcublas.so.12") == symbols("12.6.3", "libcublas.so.12")


@pytest.mark.parametrize(
    ("release", "soname"), [("11.4.3", "libcudart.so.11.0"), ("13.40.0", "libcudart.so.13")]
)
def test_a_toolkit_that_the_table_does_not_cover_is_unread(release, soname):
    assert symbols(release, soname) == Unread(f"the table of symbols does not cover CUDA {release}")


@pytest.mark.parametrize("soname", ["libcudnn.so.9", "libnccl.so.2", "libc.so.6"])
def test_nothing_is_claimed_of_libraries_outside_the_toolkit(soname):
    assert symbols("12.4.1", soname) is None


@pytest.mark.system
@pytest.mark.parametrize("soname", ["libcudart.so.12", "libcublasLt.so.12", "libnvrtc.so.12"])
def test_the_table_agrees_with_the_real_libraries_of_12_9(soname):
    real = read_root(need_root_folder("cuda"), python=None, arch=None)
    exports = real.files.symbols(find(real, soname).path).exports
    assert exports.isdisjoint(symbols("12.9.0", soname).since)
    new = {s for s, since in symbols("12.8.1", soname).since.items() if since == "CUDA 12.9"}
    assert new <= exports
    assert exports & symbols("12.0.0", soname).since.keys()
