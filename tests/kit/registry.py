"""Debian's docker-registry on loopback, a token service for it, and buildah."""

import base64
import json
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import parse_qs, urlsplit

from tests.kit.loopback import Said, Server
from tests.kit.needs import need_program, need_root

USER, PASSWORD = "builder", "c0rrect:horse"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, **options)
    assert result.returncode == 0, result.stderr.decode()
    return result.stdout


class Buildah:
    def __init__(self, folder):
        need_root()
        self._command = [need_program("buildah"), "--storage-driver", "vfs"]
        self._command += ["--root", folder / "storage", "--runroot", folder / "state"]

    def __call__(self, *arguments):
        return run(*self._command, *arguments).decode().strip()

    def unpack(self, archive):
        """The folder in which buildah has stacked the archive's layers."""
        return self("mount", self("from", "--quiet", "--pull-never", f"oci-archive:{archive}"))


@contextmanager
def real_registry(folder, storage, auth=None, **http):
    """Gives its `host:port`."""
    program = need_program("docker-registry")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(storage)}},
        "http": {"addr": f"127.0.0.1:{port}", **http},
        **({"auth": auth} if auth else {}),
    }
    (folder / "registry.yml").write_text(json.dumps(settings))
    with (folder / "registry.log").open("w") as log:
        command = [program, "serve", folder / "registry.yml"]
        process = subprocess.Popen(command, stdout=log, stderr=log)
    try:
        while not _listens(port):
            assert process.poll() is None, (folder / "registry.log").read_text()
            time.sleep(0.05)
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def _listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True
    return False


def password_auth(folder):
    run(need_program("htpasswd"), "-Bbc", folder / "htpasswd", USER, PASSWORD)
    return {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}}


def self_signed(folder):
    key, certificate = folder / "key.pem", folder / "cert.pem"
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tests"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    run(need_program("openssl"), *request)
    return key, certificate


@contextmanager
def token_auth(folder):
    """A service that signs a token for whoever gives the password."""
    key, certificate = self_signed(folder)
    chain = ["".join(certificate.read_text().splitlines()[1:-1])]
    expected = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()

    def answer(asked):
        if asked.headers.get("authorization") != expected:
            return Said(401)
        query = parse_qs(urlsplit(asked.path).query)
        kind, name, actions = query["scope"][0].split(":")
        claims = {"iss": "tokens", "aud": query["service"][0], "exp": int(time.time()) + 300}
        claims["access"] = [{"type": kind, "name": name, "actions": actions.split(",")}]
        parts = ({"typ": "JWT", "alg": "RS256", "x5c": chain}, claims)
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        signature = run("openssl", "dgst", "-sha256", "-sign", key, input=signed.encode())
        return Said(body=json.dumps({"token": f"{signed}.{_encoded(signature)}"}).encode())

    with Server(answer) as service:
        settings = {"realm": f"{service.origin}/token", "service": "tests", "issuer": "tokens"}
        yield {"token": {**settings, "rootcertbundle": str(certificate)}}


def _encoded(content):
    return base64.urlsafe_b64encode(content).rstrip(b"=").decode()


def log_in(monkeypatch, folder, host=None, password=PASSWORD, **settings):
    """Make this the only login that can be found; with no host there is none."""
    for name in ("DOCKER_AUTH_CONFIG", "REGISTRY_AUTH_FILE", "XDG_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    for name in ("DOCKER_CONFIG", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(folder))
    auths = {host: {"auth": base64.b64encode(f"{USER}:{password}".encode()).decode()}}
    (folder / "config.json").write_text(json.dumps({"auths": auths if host else {}, **settings}))
