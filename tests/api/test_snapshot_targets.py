"""Any image as the target of `check`: through its snapshot, or through its configuration."""

import pytest

from pinguard.api.check import check
from pinguard.api.options import Options
from pinguard.api.snapshot import snapshot
from pinguard.model.errors import PinguardError
from tests.kit.images import Image
from tests.kit.loopback import Server
from tests.kit.native import shared_object, wheel
from tests.kit.registry import log_in
from tests.kit.roots import base, installed, write_root

OLD, NEW = "_ZN3c103oldEv", "_ZN3c103newEv"
TORCH = {"torch/__init__.py": "", "torch/lib/libc10.so": shared_object("libc10.so", defines=(OLD,))}
FILES = base() | installed("torch", "2.9.0a0+nv", TORCH)
FILES["/opt/vendor/libvendor.so.1"] = shared_object("libvendor.so.1")


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    log_in(monkeypatch, tmp_path)
    monkeypatch.setenv("PIP_RETRIES", "0")
    monkeypatch.chdir(tmp_path)
    snapshot(Image(FILES).save(tmp_path / "image.tar"), "base.json")


def extension(*, needs, uses=(), requires=()):
    module = shared_object(module="ext", needs=needs, uses=uses)
    wheel("wheels", "ext", "1", {"ext.so": module}, requires=requires)


def missing(inputs, **options):
    (judged,) = check(inputs, Options(no_index=True, find_links=["wheels"], **options)).targets
    return [(each.severity.value, *each.missing) for each in judged.findings]


@pytest.mark.parametrize(("symbol", "expected"), [(OLD, []), (NEW, [("fail", NEW)])])
def test_an_extension_is_judged_against_the_images_own_torch(tmp_path, symbol, expected):
    extension(needs=("libc10.so",), uses=(symbol,), requires=["torch"])
    assert missing("ext", snapshot="base.json", offline=True) == expected
    assert missing("ext", root=write_root(tmp_path / "root", FILES)) == expected


@pytest.mark.parametrize(
    ("step", "expected"),
    [("", [("fail", "libvendor.so.1")]), ("ENV LD_LIBRARY_PATH=/opt/vendor", [])],
)
def test_the_configuration_puts_a_snapshot_under_a_dockerfile(tmp_path, step, expected):
    extension(needs=("libvendor.so.1",))
    (tmp_path / "pinguard.toml").write_text('[images."example.org/base:*"]\nsnapshot = "base.json"')
    (tmp_path / "Dockerfile").write_text(f"FROM example.org/base:1\n{step}\nRUN pip install ext\n")
    assert missing("Dockerfile", offline=True) == expected


def test_an_unknown_image_is_described_by_its_registry():
    extension(needs=("libcublas.so.13",))
    env = ["CUDA_VERSION=12.9.0", "NV_LIBCUBLAS_VERSION=12.9.0.13-1", "PYTHON_VERSION=3.12.4"]
    with Server(Image(base(), env=env).answer) as server:
        name = f"127.0.0.1:{server.port}/team/base"
        assert missing("ext", image=f"{name}:1") == [("fail", "libcublas.so.13")]
        with pytest.raises(PinguardError, match="no tag 2") as caught:
            missing("ext", image=f"{name}:2")
    assert all(way in caught.value.hint for way in ("snapshot", "--image", "images"))
