import ssl
import subprocess

import pytest

from pinguard.model.errors import PinguardError, UnreachableError
from tests.kit.loopback import Said, Server
from tests.kit.needs import need_program

CA_VARIABLES = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"]


@pytest.fixture(scope="module")
def pem(tmp_path_factory):
    """A self-signed certificate for loopback, with its key."""
    folder = tmp_path_factory.mktemp("tls")
    arguments = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test"
        " -addext subjectAltName=IP:127.0.0.1 -addext keyUsage=digitalSignature,keyCertSign"
        " -keyout key -out cert"
    )
    command = [need_program("openssl"), *arguments.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    (folder / "both").write_text((folder / "cert").read_text() + (folder / "key").read_text())
    return str(folder / "both")


@pytest.fixture
def secure(pem, monkeypatch):
    for name in CA_VARIABLES:
        monkeypatch.delenv(name, raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with Server(lambda asked: Said(200, b"secure"), context) as server:
        server.context = context
        yield server


@pytest.mark.system
def test_an_unknown_certificate_is_refused_with_a_way_out(client, secure):
    with pytest.raises(PinguardError, match="not trusted") as caught:
        client.request("GET", secure.origin)
    assert "PIP_CERT" in caught.value.hint
    assert not isinstance(caught.value, UnreachableError)


@pytest.mark.system
@pytest.mark.parametrize("variable", ["PIP_CERT", *CA_VARIABLES[:3]])
def test_a_private_ca_is_taken_from_where_pip_takes_it(client, secure, pem, monkeypatch, variable):
    monkeypatch.setenv(variable, pem)
    assert client.request("GET", secure.origin).body == b"secure"


@pytest.mark.system
def test_a_folder_of_cas_is_searched(client, secure, pem, monkeypatch, tmp_path):
    name = subprocess.check_output(["openssl", "x509", "-hash", "-noout", "-in", pem], text=True)
    (tmp_path / f"{name.strip()}.0").symlink_to(pem)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    assert client.request("GET", secure.origin).ok


@pytest.mark.system
def test_with_no_ca_named_certifis_are_trusted(client, secure, pem, monkeypatch):
    monkeypatch.setattr("certifi.where", lambda: pem)
    assert client.request("GET", secure.origin).ok


@pytest.mark.system
def test_a_trusted_host_is_trusted_on_its_own_port_only(client, secure, monkeypatch):
    monkeypatch.setenv("PIP_TRUSTED_HOST", "example.org 127.0.0.1:1")
    with pytest.raises(PinguardError, match="not trusted"):
        client.request("GET", secure.origin)
    client.trust([f"127.0.0.1:{secure.port}"])
    assert client.request("GET", secure.origin).ok


@pytest.mark.system
def test_a_client_certificate_is_presented(client, secure, pem, monkeypatch):
    secure.context.verify_mode = ssl.CERT_REQUIRED
    secure.context.load_verify_locations(pem)
    monkeypatch.setenv("PIP_CERT", pem)
    monkeypatch.setenv("PIP_CLIENT_CERT", pem)
    assert client.request("GET", secure.origin).ok


@pytest.mark.system
def test_a_missing_ca_file_is_named(client, secure, monkeypatch, tmp_path):
    monkeypatch.setenv("PIP_CERT", str(tmp_path / "absent.pem"))
    with pytest.raises(PinguardError, match=r"absent\.pem"):
        client.request("GET", secure.origin)


@pytest.mark.parametrize(
    ("variable", "no_proxy", "answer"),
    [
        ("http_proxy", "", b"proxy"),
        ("ALL_PROXY", "", b"proxy"),
        ("https_proxy", "", b"direct"),
        ("http_proxy", "example.org,127.0.0.1", b"direct"),
        ("PIP_PROXY", "127.0.0.1", b"proxy"),
    ],
)
def test_proxies_are_chosen_as_pip_chooses_them(client, monkeypatch, variable, no_proxy, answer):
    with (
        Server(lambda asked: Said(200, b"direct")) as server,
        Server(lambda asked: Said(200, b"proxy")) as proxy,
    ):
        monkeypatch.setenv(variable, f"me:secret@127.0.0.1:{proxy.port}")
        monkeypatch.setenv("no_proxy", no_proxy)
        assert client.request("GET", server.origin).body == answer
    assert all("proxy-authorization" in asked.headers for asked in proxy.requests)


def test_a_proxy_of_an_unknown_kind_is_refused_without_its_password(client, monkeypatch):
    with Server(lambda asked: Said(200)) as server:
        monkeypatch.setenv("http_proxy", f"ftp://me:hunter2@127.0.0.1:{server.port}")
        with pytest.raises(PinguardError, match="proxy") as caught:
            client.request("GET", server.origin)
    assert "hunter2" not in str(caught.value)
