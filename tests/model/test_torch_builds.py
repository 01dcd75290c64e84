import pytest
from packaging.version import Version

from pinguard.model.torch_builds import lacks_release, torch_build, torch_index

OWN = "https://download.pytorch.org/whl"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (f"{OWN}/cu124/", ("cu124", True)),
        (f"{OWN}/rocm6.2.4/", ("rocm6.2.4", True)),
        (f"{OWN}/cpu/torch_stable.html", ("cpu", True)),
        (f"{OWN}/cu118/torch/", ("cu118", True)),
        (f"{OWN}/torch_stable.html", (None, True)),
        (f"{OWN}/", (None, True)),
        (f"{OWN}/nightly/cu128/", ("cu128", False)),
        (f"{OWN}/test/cpu/", ("cpu", False)),
        ("https://mirror.example.org/pytorch-wheels/cu121/", ("cu121", True)),
        ("https://example.org/api/pypi/pytorch-cu121/simple/", ("cu121", True)),
        ("https://example.org/pytorch-lightning/simple/", None),
        ("https://flashinfer.ai/whl/cu124/", None),
        ("https://pytorch-geometric.com/whl/", None),
    ],
)
def test_an_index_is_known_by_its_address(url, expected):
    assert torch_index(url) == expected


@pytest.mark.parametrize(
    ("label", "release", "expected"),
    [
        ("cu118", "2.8.0", True),
        ("cu128", "2.5.1", True),
        ("cu118", "2.5.1", False),
        ("cu129", "2.9.0", False),
        ("cpu", "99.0", False),
        ("cu999", "2.5.1", False),
    ],
)
def test_a_release_is_absent_only_before_an_index_began_or_after_it_ended(label, release, expected):
    assert lacks_release(label, "torch", Version(release)) is expected


def test_only_a_cuda_build_has_cuda_libraries_and_triton():
    cuda, cpu = (torch_build("torch", Version(f"2.5.1+{each}")) for each in ("cu124", "cpu"))
    only_cuda = set(cuda.sonames.split()) - set(cpu.sonames.split())
    assert {"libcudart.so.12", "libcudnn.so.9", "libtorch_cuda.so"} <= only_cuda
    assert [each[:6] for each in set(cuda.requires) - set(cpu.requires)] == ["triton"]
