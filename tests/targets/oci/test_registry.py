"""Against a stand-in, for what a sound registry never does."""

import json
from dataclasses import replace
from urllib.parse import parse_qs

import pytest

from pinguard.api.snapshot import refresh, snapshot
from pinguard.model.errors import PinguardError, UnreachableError
from pinguard.net.client import Client
from pinguard.targets.oci.registry import read_config
from pinguard.targets.snapshot.file import parse_snapshot
from pinguard.wheels.cache.store import Cache
from tests.kit.images import Image
from tests.kit.loopback import Said, Server
from tests.kit.native import shared_object
from tests.kit.registry import log_in
from tests.kit.roots import base


@pytest.fixture(autouse=True)
def _no_login_and_no_waiting(tmp_path, monkeypatch):
    log_in(monkeypatch, tmp_path)
    monkeypatch.setenv("PIP_RETRIES", "0")


@pytest.fixture
def image():
    return Image(base(), {"/x.so": shared_object("a")})


def name_at(server):
    return f"127.0.0.1:{server.port}/team/base:1"


def layers_asked(server, image):
    digests = [layer["digest"] for layer in image.layers]
    asked = (request.path.rpartition("/")[2] for request in server.requests)
    return [digests.index(digest) for digest in asked if digest in digests]


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


FAULTS = {
    "rate limit .* 429": lambda said: Said(429),
    "asks to be left alone for 3600 s": lambda said: Said(429, headers={"Retry-After": 3600}),
    "did not arrive whole": lambda said: replace(said, wire="close"),
    "is cut short: it has 100 of": lambda said: replace(said, body=said.body[:100]),
    "was altered: its digest": lambda said: replace(said, body=flipped(said.body, 4)),
    "was altered: its dig": lambda said: replace(said, body=flipped(said.body, 200)),
    "was altered: it is longer": lambda said: replace(said, body=said.body + b"\0"),
    "404 Not Found for blobs/sha256": lambda said: Said(404),
}


@pytest.mark.parametrize(("cause", "fault"), FAULTS.items(), ids=FAULTS)
def test_a_bad_layer_is_explained_and_leaves_no_trace(tmp_path, image, cause, fault):
    def answer(asked):
        said = image.answer(asked)
        return fault(said) if asked.path.endswith(image.layers[1]["digest"]) else said

    output = tmp_path / "base.json"
    output.write_text("as it was")
    with Server(answer) as server:
        with pytest.raises(PinguardError, match=cause):
            snapshot(name_at(server), output)
        assert output.read_text() == "as it was"
        server.answer = image.answer
        snapshot(name_at(server), output)
        assert layers_asked(server, image).count(1) == 2


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        (Said(429), "rate limit"),
        (Said(body=b"<html>"), "not JSON"),
        (Said(body=b"[]"), "not a container image"),
        (Said(body=b'{"schemaVersion": 1}'), "schema 1"),
        (Said(body=b'{"manifests": [{"digest": "sha256:../../x"}]}'), "not a digest"),
    ],
)
def test_a_bad_manifest_is_explained(said, cause):
    with Server(lambda asked: said) as server, pytest.raises(PinguardError, match=cause):
        snapshot(name_at(server))


def test_a_registry_that_does_not_speak_tls_is_named_as_such():
    with Server(lambda _: Said(400)) as server, pytest.raises(UnreachableError) as caught:
        snapshot(name_at(server))
    assert "does not speak TLS" in caught.value.message
    assert "write http://" in caught.value.hint


def test_a_busy_registry_on_loopback_is_still_asked_in_plain_http():
    with Server(lambda _: Said(503)) as server, pytest.raises(UnreachableError, match="HTTP 503"):
        snapshot(name_at(server))


def test_an_altered_configuration_is_refused(image):
    digest = json.loads(image.blobs[image.top["digest"]])["config"]["digest"]
    image.blobs[digest] += b" "
    with Server(image.answer) as server, pytest.raises(PinguardError, match="was altered"):
        snapshot(name_at(server))


def test_the_platform_is_chosen_from_an_index(image):
    image.beside(Image(base(), arch="arm64", env=["ON=arm"]), Image(base(), arch="s390x"))
    with Server(image.answer) as server, Client() as client:
        assert read_config(client, name_at(server), None).arch == "x86_64"
        for arch in ("aarch64", "arm64"):
            assert read_config(client, name_at(server), arch).env == {"ON": "arm"}
        assert snapshot(name_at(server)).digest == image.top["digest"]


def test_a_missing_platform_is_named_with_those_that_are_there(image):
    image.beside(Image(base(), arch="s390x"))
    with Server(image.answer) as server, pytest.raises(PinguardError) as caught:
        snapshot(name_at(server), arch="aarch64")
    assert "linux/arm64: it has linux/s390x, linux/amd64" in caught.value.message


def test_a_second_image_on_the_same_base_reads_only_what_is_new(image):
    second = Image(base(), {"/y.so": shared_object("b")})
    with Server(image.answer) as server:
        snapshot(name_at(server))
    with Server(second.answer) as server:
        first = snapshot(name_at(server))
        assert snapshot(name_at(server)).content == first.content
    assert layers_asked(server, second) == [1]


def test_a_redirect_to_storage_drops_the_login(tmp_path, monkeypatch, image):
    def answer(asked):
        if "authorization" not in asked.headers:
            return Said(401, headers={"WWW-Authenticate": 'Basic realm="x"'})
        if "/blobs/" in asked.path:
            return Said(307, headers={"Location": storage.origin + asked.path})
        return image.answer(asked)

    with Server(image.answer) as storage, Server(answer) as server:
        log_in(monkeypatch, tmp_path, f"127.0.0.1:{server.port}")
        snapshot(name_at(server))
        assert layers_asked(storage, image) == [0, 1]
        challenge = f'Bearer realm="{storage.origin}/token"'
        storage.answer = lambda asked: Said(401, headers={"WWW-Authenticate": challenge})
        with pytest.raises(PinguardError, match="401"):
            snapshot(name_at(server))
    assert not any("authorization" in asked.headers for asked in storage.requests)


@pytest.mark.parametrize("refresh_token", [None, "r3fresh"])
def test_a_token_that_runs_out_is_renewed(tmp_path, monkeypatch, image, refresh_token):
    valid = set()

    def answer(asked):
        if asked.path.startswith("/token"):
            given = parse_qs(asked.body.decode()).get("refresh_token", [None])
            valid.add(token := f"t{len(server.requests)}")
            body = json.dumps({"access_token": token}).encode()
            return Said(body=body) if given == [refresh_token] else Said(401)
        token = asked.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in valid:
            challenge = f'Bearer realm="{server.origin}/token",service="a, b"'
            return Said(401, headers={"WWW-Authenticate": challenge})
        valid.remove(token)
        return image.answer(asked)

    with Server(answer) as server:
        auths = {f"127.0.0.1:{server.port}": {"identitytoken": refresh_token}}
        log_in(monkeypatch, tmp_path, auths=auths)
        assert snapshot(name_at(server)).digest == image.top["digest"]


def test_a_challenge_that_names_no_token_service_is_explained():
    challenge = Said(401, headers={"WWW-Authenticate": 'Bearer service="a"'})
    with Server(lambda _: challenge) as server, pytest.raises(PinguardError, match="no service"):
        snapshot(name_at(server))


def test_the_configuration_costs_no_layer_and_holds_no_secret():
    env = ["CUDA_VERSION=12.9.0", "HF_TOKEN=hunter2", "INDEX=https://me:hunter2@example.org/"]
    image = Image(base(), env=env, history=["|1 NPM_TOKEN=hunter2 /bin/sh -c make"])
    with Server(image.answer) as server, Client() as client:
        config = read_config(client, name_at(server), None)
        assert layers_asked(server, image) == []
        assert 0 < client.bytes_downloaded < 2000
        assert b"hunter2" not in snapshot(name_at(server)).content
    assert config.env["CUDA_VERSION"] == "12.9.0"
    assert config.history == ("|1 NPM_TOKEN=**** /bin/sh -c make",)
    assert "hunter2" not in repr(config)


def test_a_cached_configuration_serves_while_fresh_and_offline(image):
    with Server(image.answer) as server, Cache() as cache:
        with Client() as client:
            config = read_config(client, name_at(server), None, cache=cache)
            server.requests.clear()
            assert read_config(client, name_at(server), None, cache=cache, max_age=300) == config
        with Client(offline=True) as client:
            assert read_config(client, name_at(server), None, cache=cache) == config
            with pytest.raises(UnreachableError, match="offline"):
                read_config(client, name_at(server), None)
    assert server.requests == []


def test_a_moved_tag_gives_a_fresh_snapshot_and_writes_nothing(tmp_path, image):
    output, newer = tmp_path / "base.json", Image(base(), {"/y.so": shared_object("b")})
    with Server(image.answer) as server:
        old = snapshot(name_at(server), output)
        server.requests.clear()
        assert refresh(output) is None
        assert [r.method for r in server.requests if "manifests" in r.path] == ["HEAD"]
        server.answer = newer.answer
        moved = refresh(output)
    assert (moved.old_digest, moved.new_digest) == (old.digest, newer.top["digest"])
    assert parse_snapshot(moved.content, "it").target().files.library("/y.so")
    assert output.read_bytes() == old.content


def test_a_snapshot_by_digest_or_of_an_archive_never_moves(tmp_path, image):
    with Server(image.answer) as server:
        snapshot(f"{name_at(server)}@{image.top['digest']}", tmp_path / "a.json")
        snapshot(image.save(tmp_path / "image.tar"), tmp_path / "b.json")
        server.requests.clear()
        assert refresh(tmp_path / "a.json") is refresh(tmp_path / "b.json") is None
    assert server.requests == []
