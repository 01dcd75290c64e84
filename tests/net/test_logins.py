import base64
import traceback

import pytest

from pinguard.model.errors import PinguardError
from pinguard.net.logins import Logins
from pinguard.net.urls import origin_of
from tests.kit.loopback import Said, Server


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


def sent(server):
    return [asked.headers.get("authorization") for asked in server.requests]


@pytest.fixture
def netrc(tmp_path, monkeypatch):
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    return (tmp_path / "netrc").write_text


@pytest.fixture
def server():
    with Server(lambda asked: Said(200)) as server:
        yield server


@pytest.mark.parametrize(
    ("userinfo", "pair"), [("me:p%40ss%2F", "me:p@ss/"), ("token", "token:"), ("a@b:c", "a@b:c")]
)
def test_credentials_in_a_url_serve_its_whole_origin(client, server, userinfo, pair):
    client.request("GET", server.origin.replace("//", f"//{userinfo}@") + "/simple/")
    client.request("GET", f"{server.origin}/files/a.whl", login=True)
    assert sent(server) == [basic(pair)] * 2


def test_netrc_serves_only_requests_that_ask_for_it(client, server, netrc):
    netrc("machine 127.0.0.1 login me password secret\n")
    client.request("GET", server.origin, login=True)
    client.request("GET", server.origin)
    assert sent(server) == [basic("me:secret"), None]


def test_two_indexes_on_one_host_keep_their_own_tokens():
    logins = Logins()
    logins.take("https://one@example.org/projects/1/simple/")
    logins.take("https://two@example.org/projects/12/simple/")
    assert logins.find("https://example.org/projects/1/files/a.whl").user == "one"
    assert logins.find("https://example.org/projects/12/files/a.whl").user == "two"
    assert logins.find("http://example.org/projects/1/simple/") is None


@pytest.mark.parametrize("way", ["url", "netrc", "netrc default", "header"])
def test_no_credential_follows_a_redirect_to_another_origin(client, server, netrc, way):
    def answer(asked):
        return Said(302, headers={"Location": "/next" if asked.path == "/" else server.origin})

    if way.startswith("netrc"):
        netrc(("machine 127.0.0.1" if way == "netrc" else "default") + " login me password secret")
    headers = {"Authorization": "Bearer x", "Private-Token": "x"} if way == "header" else {}
    with Server(answer) as origin:
        url = origin.origin.replace("//", "//me:secret@" if way == "url" else "//")
        assert client.request("GET", url, headers=headers, login=True).ok
    assert all(sent(origin))
    assert not {"authorization", "private-token"} & set(server.requests[0].headers)


def test_after_a_redirect_only_a_login_that_names_the_new_host_counts(netrc):
    netrc("machine b.example.org login b password x\ndefault login any password y\n")
    start = origin_of("https://a.example.org/")
    assert Logins().find("https://b.example.org/", sent_by=start).user == "b"
    assert Logins().find("https://c.example.org/", sent_by=start) is None


def test_a_body_is_not_sent_on_to_another_origin(client, server):
    with Server(lambda asked: Said(307, headers={"Location": server.origin})) as origin:
        with pytest.raises(PinguardError, match="redirects a POST"):
            client.request("POST", origin.origin, body=b"refresh_token=x")
        assert not server.requests


def test_a_broken_netrc_is_reported_without_its_text(netrc):
    netrc("machine example.org hunter2\n")
    logins = Logins()
    assert logins.find("https://example.org/") is None
    assert "ignored" in logins.warnings[0]
    assert "hunter2" not in logins.warnings[0]


@pytest.mark.parametrize(
    ("userinfo", "query", "header"),
    [
        ("me:hunter2@", "", "x"),
        ("me:hunter2/x@", "", "x"),
        ("", "/?signature=hunter2", "x"),
        ("", "", "hunter2\nx"),
        ("", "", "hunter2\N{SNOWMAN}"),
    ],
)
def test_no_error_shows_a_secret(client, userinfo, query, header):
    with Server(lambda asked: Said(500)) as server:
        url = server.origin.replace("//", f"//{userinfo}") + query
        with pytest.raises(PinguardError) as caught:
            client.request("GET", url, headers={"Private-Token": header})
    shown = traceback.format_exception(type(caught.value), caught.value, None)
    assert "hunter2" not in "".join(shown)
