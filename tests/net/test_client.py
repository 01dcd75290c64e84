import gzip
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from email.utils import formatdate

import pytest

from pinguard.model.errors import LimitError, PinguardError, UnreachableError
from pinguard.net.client import Client
from pinguard.net.errors import ChangedError
from pinguard.net.retry import Attempts, Hosts, TransientError, retry_after
from pinguard.net.urls import origin_of
from tests.kit.faults import ANY_REQUEST, first
from tests.kit.index import Index, Served
from tests.kit.loopback import Said, Server

BODY = random.Random(0).randbytes(100_000)
OK = Said(200, BODY)
BREAKS = ["429", "500", "503", "drop", "reset", "close", "hang", "stall", "trickle", "slow-headers"]


def in_turn(*answers):
    """A server that gives these answers, and then repeats the last."""
    queue = list(answers)
    return Server(lambda asked: queue.pop(0) if len(queue) > 1 else queue[0])


def download(client, url):
    with client.stream(url) as stream:
        return b"".join(stream.chunks)


@pytest.mark.parametrize("fault", BREAKS)
def test_a_passing_fault_is_retried(client, monkeypatch, fault):
    monkeypatch.setenv("PIP_TIMEOUT", "0.15")
    with in_turn(ANY_REQUEST[fault](OK), OK) as server:
        assert client.request("GET", server.origin).body == BODY
        assert len(server.requests) >= 2


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("429", "HTTP 429 Too Many Requests"),
        ("503", "HTTP 503"),
        ("close", "connection broke"),
        ("stall", "timed out"),
        ("trickle", "timed out"),
        ("slow-headers", "timed out"),
    ],
)
def test_a_lasting_fault_ends_with_its_cause(client, monkeypatch, fault, cause):
    monkeypatch.setenv("PIP_TIMEOUT", "0.15")
    monkeypatch.setenv("PIP_RETRIES", "1")
    broken = ANY_REQUEST[fault](OK)
    with in_turn(broken) as server, pytest.raises(UnreachableError, match=f"{cause}.*2 attempts"):
        client.request("GET", server.origin)


def test_a_slow_reader_is_not_taken_for_a_slow_server(client, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.3")
    with in_turn(OK) as server, client.stream(server.origin) as stream:
        start = next(stream.chunks)
        time.sleep(1)
        assert start + b"".join(stream.chunks) == BODY
        assert len(server.requests) == 1


def test_waits_grow_and_obey_retry_after(monkeypatch):
    monkeypatch.setattr("pinguard.net.retry.FIRST_BACKOFF", 1)
    waits = []
    closed = threading.Event()
    closed.wait = waits.append
    attempts = Attempts("http://example.org/", 5, closed, Hosts())
    for wait in (0, 0, 0, 30):
        attempts.failed(TransientError("busy", wait=wait))
    assert waits[0] == 0 < waits[1] < waits[2] < waits[3] == 30


@pytest.mark.parametrize(
    ("answered", "timed_out", "expected"), [(False, False, 3), (False, True, 2), (True, False, 6)]
)
def test_a_host_that_never_answered_is_given_up_sooner_and_once(answered, timed_out, expected):
    closed, url = threading.Event(), "http://example.org/"
    closed.wait = lambda seconds: False
    hosts = Hosts({origin_of(url)} if answered else set())
    attempts = Attempts(url, 5, closed, hosts)
    error = TransientError("no connection", unsent=True, no_answer=True, timed_out=timed_out)
    for _ in range(expected - 1):
        attempts.failed(error)
    with pytest.raises(UnreachableError, match=f"{expected} attempts"):
        attempts.failed(error)
    with pytest.raises(UnreachableError):
        Attempts(f"{url}other", 5, closed, hosts)


def test_retry_after_may_be_seconds_a_date_or_nonsense():
    assert retry_after("7") == 7
    assert 900 < retry_after(formatdate(time.time() + 1000, usegmt=True)) <= 1000
    assert {retry_after(text) for text in (None, "soon", "-1", "nan", formatdate(0))} == {0}


def test_a_request_to_wait_for_hours_is_reported_and_not_sat_out(client):
    busy = Said(429, headers={"Retry-After": "7200"})
    with in_turn(busy) as server, pytest.raises(UnreachableError, match="7200 s"):
        client.request("GET", server.origin)


def test_a_silent_host_costs_its_retries_once(client, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "0.2")
    monkeypatch.setenv("PIP_RETRIES", "0")
    with in_turn(Said(wire="hang")) as server:
        for path in ("/a", "/b"):
            with pytest.raises(UnreachableError, match=f"{path}: timed out"):
                client.request("GET", server.origin + path)
        assert "/b" not in [asked.path for asked in server.requests]


def test_a_post_is_repeated_only_if_it_was_not_acted_on(client):
    with in_turn(Said(429), Said(502), Said(201)) as server:
        with pytest.raises(UnreachableError, match="502"):
            client.request("POST", server.origin, body=b"once")
        assert [asked.body for asked in server.requests] == [b"once", b"once"]


def test_other_statuses_are_the_callers_to_handle(client):
    with in_turn(Said(422, b'{"message": "exists"}')) as server:
        reply = client.request("PATCH", server.origin, body=b"{}")
    assert (reply.ok, reply.status, reply.json()) == (False, 422, {"message": "exists"})


def test_bytes_are_counted_as_they_were_when_sent(client):
    packed = Said(200, gzip.compress(bytes(1 << 20)), {"Content-Encoding": "gzip"})
    with in_turn(Said(503, b"later"), Said(302, b"moved", {"Location": "/b"}), packed) as server:
        assert client.request("GET", server.origin).body == bytes(1 << 20)
        assert client.bytes_downloaded == server.bytes_sent < 2000


def test_an_answer_that_inflates_past_the_limit_is_refused(client):
    bomb = Said(200, gzip.compress(bytes(8 << 20)), {"Content-Encoding": "gzip"})
    with in_turn(bomb) as server, pytest.raises(LimitError):
        client.request("GET", server.origin, limit=1 << 20)


def test_a_compressed_answer_that_lost_its_end_is_fetched_again(client):
    packed = Said(200, gzip.compress(BODY), {"Content-Encoding": "gzip"})
    with in_turn(replace(packed, body=packed.body[:-100]), packed) as server:
        assert client.request("GET", server.origin).body == BODY


def test_threads_share_a_few_connections(client):
    with in_turn(Said(200, b"x")) as server, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: client.request("GET", server.origin), range(60)))
    assert len({asked.port for asked in server.requests}) <= 4
    assert client.bytes_downloaded == 60


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_goes_on_where_it_stopped(client, ranges):
    with Index(ranges=ranges, fault=first(1, ANY_REQUEST["close"])) as index:
        index.files["blob"] = Served("blob", BODY)
        assert download(client, index.file_url("blob")) == BODY
    assert client.bytes_downloaded == (100_000 if ranges else 150_000)


@pytest.mark.parametrize("then", [BODY[::-1], BODY[:10]], ids=["other", "shorter"])
def test_a_download_is_never_spliced_from_two_files(client, then):
    with in_turn(replace(OK, wire="close"), Said(200, then)) as server, pytest.raises(ChangedError):
        download(client, server.origin)


@pytest.mark.parametrize(
    ("location", "cause"), [("file:///absent", "not http"), ("/again", "more than 10 times")]
)
def test_a_redirect_leads_neither_to_a_local_file_nor_in_circles(client, location, cause):
    moved = Said(302, headers={"Location": location})
    with in_turn(moved) as server, pytest.raises(PinguardError, match=cause):
        client.request("GET", server.origin)


def test_offline_nothing_is_asked():
    with in_turn(OK) as server, Client(offline=True) as client:
        with pytest.raises(UnreachableError, match="--offline"):
            client.request("GET", server.origin)
        assert not server.requests


def test_closing_interrupts_a_wait(client, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "600")
    monkeypatch.setattr("pinguard.net.connections.SHORT_TIMEOUT", 600)
    with ThreadPoolExecutor() as pool, in_turn(Said(wire="hang")) as server:
        waiting = pool.submit(client.request, "GET", server.origin)
        while not server.requests:
            time.sleep(0.01)
        client.close()
        assert "interrupted" in str(waiting.exception(timeout=30))


def test_a_limited_client_retries_less_and_adds_to_the_count(client):
    with in_turn(Said(503, b"later")) as server:
        with client.limited(timeout=5, retries=1) as quick, pytest.raises(UnreachableError):
            quick.request("GET", server.origin)
        assert (len(server.requests), client.bytes_downloaded) == (2, 10)


def test_only_the_last_attempt_waits_out_a_long_timeout(client, monkeypatch):
    monkeypatch.setenv("PIP_TIMEOUT", "600")
    monkeypatch.setattr("pinguard.net.connections.SHORT_TIMEOUT", 0.1)

    def slow_proxy(asked):
        time.sleep(1)
        return OK

    with Server(slow_proxy) as server:
        assert client.request("GET", server.origin).body == BODY
        assert len(server.requests) == 3
