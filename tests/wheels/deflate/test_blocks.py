import random
import zlib

import pytest

from pinguard.wheels.deflate.blocks import _in_fixed_block, block_starts, entries, lead_in
from tests.kit.packed import deflate, noise


def is_dynamic_header(data, offset):
    """RFC 1951, section 3.2.7, a field at a time."""
    bits = int.from_bytes(data[offset // 8 : offset // 8 + 11], "little") >> offset % 8
    if bits & 7 != 4 or bits >> 3 & 31 > 29 or bits >> 8 & 31 > 29:
        return False
    lengths = [bits >> 17 + 3 * n & 7 for n in range((bits >> 13 & 15) + 4)]
    return sum(128 >> length for length in lengths if length) == 128


@pytest.mark.parametrize("seed", range(3))
def test_the_scan_finds_what_a_test_of_each_offset_finds(seed):
    # These bytes hold no complement of one another, and so no stored block.
    data = bytes(random.Random(seed).choices(range(128), k=20_000)) + bytes(20 * seed)
    expected = [offset for offset in range(8 * len(data)) if is_dynamic_header(data, offset)]
    assert len(expected) > 10
    assert list(block_starts(data)) == expected


def test_a_stored_block_shows_where_the_next_starts():
    assert 8 * 10 in block_starts(b"\0\5\0\xfa\xffhello" + b"\3\0")


@pytest.mark.parametrize("bit", range(8))
def test_a_stream_is_entered_at_any_bit(bit):
    stream = zlib.compress(b"hello" * 10)[2:-4]
    shifted = (int.from_bytes(stream, "little") << bit | (1 << bit) - 1).to_bytes(30, "little")
    output = zlib.decompressobj(-15).decompress(lead_in(shifted[0], bit, 200) + shifted[1:])
    assert output == bytes([200]) * (bit % 2) + b"hello" * 10


def test_fixed_codes_are_known_from_any_offset():
    fixed = deflate(noise(9000), strategy=zlib.Z_FIXED)
    assert all(_in_fixed_block(fixed[at : at + 2048], at % 8) for at in range(0, 5000, 97))
    assert not _in_fixed_block(deflate(noise(9000))[:2048], 0)


def test_a_stream_that_lies_in_stored_blocks_is_not_entered():
    inner = deflate(noise(200_000))
    assert next(entries(inner)) == (0, 0)
    outer = deflate(inner, level=0)
    assert {(outer[at] & 6, bit) for at, bit in entries(outer)} == {(0, 0)}
