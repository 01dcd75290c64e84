"""Against Debian's docker-registry, with an image that buildah makes."""

import json
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from pinguard.api.snapshot import refresh, snapshot
from pinguard.model.errors import PinguardError
from pinguard.targets.root import read_root
from pinguard.targets.snapshot.file import load_snapshot
from tests.kit.native import shared_object
from tests.kit.registry import (
    Buildah,
    log_in,
    password_auth,
    real_registry,
    self_signed,
    token_auth,
)
from tests.kit.roots import LIB, base, installed, write_root

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    buildah = Buildah(folder)
    container = buildah("from", "scratch")
    write_root(buildah("mount", container), base() | {f"{LIB}/libold.so.1": shared_object("old")})
    buildah("commit", "--quiet", container, "lower")
    container = buildah("from", "--pull-never", "localhost/lower")
    root = write_root(
        buildah("mount", container), installed("p", "1", {"p.so": shared_object("p")})
    )
    (root / LIB[1:] / "libold.so.1").unlink()
    buildah("config", "--env", "LD_LIBRARY_PATH=/opt/lib", container)
    buildah("commit", "--quiet", container, "base:1")
    with real_registry(folder, folder / "blobs") as host:

        def push(image, tag, *options):
            buildah(
                "push", "--tls-verify=false", *options, image, f"docker://{host}/team/base:{tag}"
            )

        push("localhost/base:1", "1")
        yield SimpleNamespace(buildah=buildah, root=root, host=host, push=push, folder=folder)


@pytest.fixture(autouse=True)
def _no_login(tmp_path, monkeypatch):
    log_in(monkeypatch, tmp_path)


def assert_is_the_image(path, built):
    target, unpacked = load_snapshot(path), read_root(built.root)
    assert target.env["LD_LIBRARY_PATH"] == "/opt/lib"
    assert target.files.library(f"{LIB}/libold.so.1") is None
    assert (target.libc, target.python) == (unpacked.libc, unpacked.python)
    (found,) = target.files.installed(target.python)
    assert found.libraries == unpacked.files.installed(unpacked.python)[0].libraries


@pytest.mark.parametrize(
    "options", [(), ("--format", "v2s2"), ("--compression-format", "zstd")], ids=str
)
def test_an_open_registry_is_read(tmp_path, built, options):
    built.push("localhost/base:1", "variant", "--digestfile", tmp_path / "digest", *options)
    taken = snapshot(f"{built.host}/team/base:variant", tmp_path / "base.json")
    assert taken.digest == (tmp_path / "digest").read_text()
    assert_is_the_image(tmp_path / "base.json", built)


@pytest.mark.parametrize("kind", ["docker-archive", "oci-archive", "oci"])
def test_buildahs_archives_are_read(tmp_path, built, kind):
    built.buildah("push", "localhost/base:1", f"{kind}:{tmp_path / 'image'}:example.org/base:1")
    assert snapshot(tmp_path / "image", tmp_path / "base.json").image == "example.org/base:1"
    assert_is_the_image(tmp_path / "base.json", built)


@pytest.mark.parametrize(
    "guard", [lambda folder: nullcontext(password_auth(folder)), token_auth], ids=["basic", "token"]
)
def test_a_guarded_registry_needs_the_right_password(tmp_path, monkeypatch, built, guard):
    output = tmp_path / "base.json"
    with guard(tmp_path) as auth, real_registry(tmp_path, built.folder / "blobs", auth) as host:
        with pytest.raises(PinguardError, match="needs a login"):
            snapshot(f"{host}/team/base:1", output)
        log_in(monkeypatch, tmp_path, host)
        content = snapshot(f"{host}/team/base:1", output).content
        log_in(monkeypatch, tmp_path, host, "hunter2")
        with pytest.raises(PinguardError, match="password is wrong") as caught:
            snapshot(f"{host}/team/base:1", output)
    assert "hunter2" not in str(caught.value)
    assert output.read_bytes() == content
    assert_is_the_image(output, built)


@pytest.mark.parametrize(
    ("name", "arch", "cause"),
    [
        ("team/base:none", None, "no tag none"),
        ("team/none:1", None, "was not found"),
        ("team/base:1", "aarch64", "no image for the platform linux/arm64: it has linux/amd64"),
    ],
)
def test_what_the_registry_lacks_is_named(built, name, arch, cause):
    with pytest.raises(PinguardError, match=cause):
        snapshot(f"{built.host}/{name}", arch=arch)


def test_a_registry_with_tls_needs_a_trusted_certificate(tmp_path, monkeypatch, built):
    key, certificate = map(str, self_signed(tmp_path))
    tls = {"certificate": certificate, "key": key}
    with real_registry(tmp_path, built.folder / "blobs", tls=tls) as host:
        with pytest.raises(PinguardError, match="not trusted"):
            snapshot(f"{host}/team/base:1")
        monkeypatch.setenv("PIP_CERT", certificate)
        snapshot(f"{host}/team/base:1", tmp_path / "base.json")
    assert_is_the_image(tmp_path / "base.json", built)


def test_a_tag_that_is_pushed_again_has_moved(tmp_path, built):
    built.push("localhost/lower", "floating")
    snapshot(f"{built.host}/team/base:floating", tmp_path / "base.json")
    assert refresh(tmp_path / "base.json") is None
    built.push("localhost/base:1", "floating")
    summary = json.loads(refresh(tmp_path / "base.json").content)["summary"]
    assert summary["packages"] == {"/usr/local/bin/python3": ["p==1"]}
