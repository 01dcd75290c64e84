import json

import pytest

from pinguard.model.errors import PinguardError
from pinguard.net.logins import Login
from pinguard.targets.oci.credentials import find_credentials
from pinguard.targets.reference import parse_reference
from tests.kit.registry import PASSWORD, USER, log_in


def found(image="example.org/team/base"):
    return find_credentials(parse_reference(image))


@pytest.mark.parametrize(
    ("key", "image", "fits"),
    [
        ("example.org", "example.org/team/base", True),
        ("https://example.org/v2/", "example.org/team/base", True),
        ("example.org/team", "example.org/team/base", True),
        ("example.org/te", "example.org/team/base", False),
        ("example.org", "example.org:5000/base", False),
        ("https://index.docker.io/v1/", "python", True),
    ],
)
def test_a_login_serves_only_its_own_registry(tmp_path, monkeypatch, key, image, fits):
    log_in(monkeypatch, tmp_path, key)
    assert found(image).login == (Login(USER, PASSWORD) if fits else None)


def test_the_hosts_helper_comes_before_the_store_and_the_file(tmp_path, monkeypatch):
    for name in ("own", "store"):
        helper = tmp_path / f"docker-credential-{name}"
        answer = f'{{\\"Username\\": \\"{name}\\", \\"Secret\\": \\"$1 $host\\"}}'
        helper.write_text(f'#!/bin/sh\nread host\necho "{answer}"\n')
        helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    helpers = {"credHelpers": {"example.org": "own"}, "credsStore": "store"}
    log_in(monkeypatch, tmp_path, "example.org", **helpers)
    assert found().login == Login("own", "get example.org")
    assert found("python").login == Login("store", "get https://index.docker.io/v1/")


def test_a_missing_helper_leaves_public_images_readable(tmp_path, monkeypatch):
    log_in(monkeypatch, tmp_path, credsStore="absent")
    assert found().login is None
    assert "docker-credential-absent" in found().note


@pytest.mark.parametrize("place", ["DOCKER_AUTH_CONFIG", "REGISTRY_AUTH_FILE"])
def test_the_places_of_gitlab_and_podman_are_read(tmp_path, monkeypatch, place):
    log_in(monkeypatch, tmp_path)
    config = json.dumps({"auths": {"example.org": {"username": "a", "password": "b"}}})
    (tmp_path / "auth.json").write_text(config)
    monkeypatch.setenv(place, config if "DOCKER" in place else str(tmp_path / "auth.json"))
    assert found().login == Login("a", "b")


@pytest.mark.parametrize("content", ["{hunter2", '{"auths": {"example.org": {"auth": "hunter2"}}}'])
def test_a_broken_file_is_named_but_not_quoted(tmp_path, monkeypatch, content):
    log_in(monkeypatch, tmp_path)
    (tmp_path / "config.json").write_text(content)
    with pytest.raises(PinguardError, match=r"config\.json") as caught:
        found()
    assert "hunter2" not in str(caught.value)
