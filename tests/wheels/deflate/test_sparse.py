import random
import tracemalloc
import zlib
from contextlib import closing
from itertools import islice

import pytest

from pinguard.wheels.deflate import sparse
from pinguard.wheels.deflate.inflate import BrokenMemberError, Compressed
from pinguard.wheels.deflate.sparse import SparseMember
from pinguard.wheels.ranges import Ranges
from tests.kit.packed import CountedFile, deflate, noise

STRATEGIES = [zlib.Z_DEFAULT_STRATEGY, zlib.Z_FILTERED, zlib.Z_HUFFMAN_ONLY, zlib.Z_RLE]


def opened(stream, size):
    file = CountedFile(stream)
    return file, closing(SparseMember(Compressed(Ranges(file), 0, len(stream)), size))


def some_content(rng):
    pieces = []
    for _ in range(14):
        size = rng.randrange(60_000)
        makers = [
            lambda n: noise(n, rng.random()),
            rng.randbytes,
            bytes,
            lambda n: rng.randbytes(24) * (n // 24),
            # Echoes, which copy from the window for as long as they go on.
            lambda n: b"".join(pieces)[-20_000:] * 2,
            # Streams within the stream: stored as they are, they show false block headers.
            lambda n: deflate(noise(n, rng.random())),
            lambda n: deflate(rng.randbytes(n), level=0),
        ]
        pieces.append(rng.choice(makers)(size))
    return b"".join([*pieces, noise(rng.randrange(90_000))])


def some_stream(rng, data, level, strategy):
    state = zlib.compressobj(level, zlib.DEFLATED, -rng.randint(9, 15), rng.randint(4, 9), strategy)
    flushes = [zlib.Z_NO_FLUSH, zlib.Z_SYNC_FLUSH, zlib.Z_FULL_FLUSH, zlib.Z_PARTIAL_FLUSH]
    cuts = sorted(rng.randrange(len(data)) for _ in range(rng.randrange(6)))
    parts = [
        state.compress(data[start:end]) + state.flush(rng.choice(flushes))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)
    ]
    return b"".join(parts) + state.flush()


@pytest.mark.parametrize("level", range(10))
def test_sparse_reading_equals_a_full_inflate(monkeypatch, level):
    monkeypatch.setattr(sparse, "FIRST_TAIL", 16 << 10)  # So that small streams have a middle.
    from_tail = 0
    for seed, strategy in enumerate([*STRATEGIES, zlib.Z_FIXED] * 2):
        rng = random.Random(f"{level} {seed}")
        data = some_content(rng)
        stream = some_stream(rng, data, level, strategy)
        with opened(stream, len(data))[1] as member:
            ends = sorted(int(len(data) * (1 - rng.random() ** 3)) for _ in range(8))
            for offset in [*reversed(ends), *(rng.randrange(len(data)) for _ in range(8)), 0]:
                length = rng.choice([1, 16, 700, 40_000])
                assert member.read(offset, length) == data[offset : offset + length], seed
            from_tail += member.used_tail
    assert from_tail >= 5


@pytest.mark.parametrize(
    ("content", "level"), [(noise, 1), (noise, 0), (random.Random(0).randbytes, 6)]
)
def test_both_ends_are_read_without_the_middle(content, level):
    data = content(6 << 20)
    file, opening = opened(deflate(data, level), len(data))
    with opening as member:
        assert member.read(0, 100) == data[:100]
        assert member.read(len(data) - 5000, 100) == data[-5000:-4900]
    assert file.fetched < 600_000


def test_bytes_that_come_from_the_unknown_window_are_not_believed():
    echo = b"a phrase that is only ever copied from its last appearance"
    data = b"".join(noise(5000, seed) + echo for seed in range(600))
    with opened(deflate(data, 6), len(data))[1] as member:
        assert member.read_within(len(data) - len(echo), len(echo), 300_000) is None
        guess = member.cheaper_than(len(data), guess=True)
        assert guess.read(len(data) - len(echo), len(echo)) not in (echo, b"")
        assert member.read(len(data) - len(echo), len(echo)) == echo


@pytest.mark.parametrize(
    "pack", [lambda d: deflate(d, strategy=zlib.Z_FIXED), lambda d: deflate(d) + b"junk"]
)
def test_a_stream_with_no_way_in_is_read_from_its_start(pack):
    data = noise(1 << 20)
    file, opening = opened(pack(data), len(data))
    with opening as member:
        assert member.read(len(data) - 10, 10) == data[-10:]
        assert not member.used_tail
    assert file.fetched == file.size


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda s: s[:-50_000], "cut short"), (lambda s: b"\xff" + s[1:-1], "damaged")],
)
def test_a_broken_stream_says_so(damage, message):
    data = noise(1 << 20)
    opening = opened(damage(deflate(data)), len(data))[1]
    with opening as member, pytest.raises(BrokenMemberError, match=message):
        member.read(len(data) - 10, 10)


def test_a_walk_through_a_huge_member_takes_little_memory_and_few_requests():
    megabyte = noise(20_000).ljust(1 << 20, b"\0")
    state = zlib.compressobj(1, zlib.DEFLATED, -15)
    piece = state.compress(megabyte) + state.flush(zlib.Z_FULL_FLUSH)
    file, opening = opened(piece * 300 + state.flush(), 300 << 20)
    tracemalloc.start()
    with opening as member:
        assert all(member.read(n << 20, 64) == megabyte[:64] for n in range(300))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 << 20
    assert file.requests < 20


def test_a_glimpse_gives_true_bytes_from_near_the_place():
    data = noise(12 << 20)
    file, opening = opened(deflate(data), len(data))
    with opening as member, closing(member.sample(5 << 20)) as chunks:
        seen = b"".join(islice(chunks, 4))
    assert len(seen) > 100_000
    assert 5 << 20 <= data.find(seen) < 7 << 20
    assert file.fetched < 2 << 20


def test_a_glimpse_with_no_way_in_gives_nothing():
    data = noise(1 << 20)
    with opened(deflate(data, strategy=zlib.Z_FIXED), len(data))[1] as member:
        assert list(member.sample(100_000)) == []


@pytest.mark.parametrize("inner", [20_000, 400_000])
def test_a_stream_that_is_stored_at_the_very_end_is_not_taken_for_the_outer_one(monkeypatch, inner):
    monkeypatch.setattr(sparse, "FIRST_TAIL", 12 << 10)
    state = zlib.compressobj(6, zlib.DEFLATED, -15, 3)
    data = noise(1 << 20) + state.compress(noise(inner)) + state.flush()
    with opened(deflate(data, level=0), len(data))[1] as member:
        assert member.read(len(data) - 100, 100) == data[-100:]
