"""A loopback HTTP server that answers from a function, and can break the answer on the wire."""

import os
import socket
import struct
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Asked:
    method: str
    path: str
    headers: dict
    """With names in lower case."""
    body: bytes
    port: int
    """The client's, which tells connections apart."""


@dataclass(frozen=True)
class Said:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    wire: str = "whole"
    """Or `drop`, `hang`, `slow-headers`, `unframed`; or in mid-body `reset`, `close`, `stall`,
    `trickle`."""


class Server:
    """`answer` takes an `Asked` and returns a `Said`. `tls` is a server-side SSL context."""

    def __init__(self, answer, tls=None):
        self.answer = answer
        self.requests = []
        self.bytes_sent = 0
        self.lock = threading.RLock()
        self.stopped = threading.Event()
        self._http = _Http(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_port
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.stopped.set()
        self._http.shutdown()
        self._http.server_close()


class _Http(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        owner = self.server.owner
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        asked = Asked(self.command, self.path, headers, body, self.client_address[1])
        owner.requests.append(asked)
        said = Said(wire="drop") if owner.stopped.is_set() else owner.answer(asked)
        self.close_connection = self.close_connection or said.wire != "whole"
        if said.wire == "hang":
            owner.stopped.wait()
        elif said.wire == "slow-headers":
            self._trickle(b"HTTP/1.1 200 OK\r\nX-Padding: " + b"x" * 10_000)
        elif said.wire != "drop":
            self._say(said)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_GET

    def _say(self, said):
        self.send_response_only(said.status)
        length = {} if said.wire == "unframed" else {"Content-Length": len(said.body)}
        for name, value in {**length, **said.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        body = b"" if self.command == "HEAD" else said.body
        cut = len(body) if said.wire in ("whole", "unframed") else len(body) // 2
        with self.server.owner.lock:
            self.server.owner.bytes_sent += cut
        self.wfile.write(body[:cut])
        if said.wire == "stall":
            self.server.owner.stopped.wait()
        elif said.wire == "trickle":
            self._trickle(body[cut:])
        elif said.wire == "reset":
            linger = struct.pack("ii", 1, 0)
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            with suppress(OSError):
                os.close(self.connection.detach())

    def _trickle(self, data):
        for offset in range(len(data)):
            self.wfile.write(data[offset : offset + 1])
            if self.server.owner.stopped.wait(0.02):
                return
