"""Find a place at which zlib can enter a deflate stream (RFC 1951) in the middle."""

import re
import zlib
from collections.abc import Iterator
from heapq import merge
from itertools import islice

from pinguard.wheels.deflate.inflate import WINDOW

LONGEST_STORED_BLOCK = 0xFFFF + 5

_MAX_CANDIDATES = 4_000
_PROBE = 2 << 10
_STORED, _DYNAMIC = 0, 2
_SLICE = 8 << 10
_HEADER_BYTES = 10
"""Up to the end of the code-length code."""
_SET_BYTE = re.compile(rb"[^\0]")

_EMPTY_FIXED_BLOCK = "010" + "0000000"
"""In the order of the stream: BFINAL, BTYPE and the end of the block."""


def block_starts(data: bytes) -> Iterator[int]:
    """The bit offsets at which a block may start. Most are false, and zlib refuses those."""
    for start in range(0, len(data), _SLICE):
        piece = data[start : start + _SLICE + _HEADER_BYTES]
        for _, bit in merge(_dynamic_headers(piece), _after_stored_blocks(piece)):
            yield 8 * start + bit


def entries(data: bytes) -> Iterator[tuple[int, int]]:
    """The byte and the bit of each block start that zlib can inflate for a short way.

    Huffman codes resynchronise, so a false start can yield some garbage and then correct
    output. That happens among fixed codes, and in a stream that lies in stored blocks.
    """
    for start in islice(block_starts(data), _MAX_CANDIDATES):
        at, bit = divmod(start, 8)
        probe = data[at : at + _PROBE]
        if not probe or not _inflates(lead_in(probe[0], bit, 255) + probe[1:]):
            continue
        kind = int.from_bytes(probe[:2], "little") >> bit + 1 & 3
        if kind == _STORED or (
            kind == _DYNAMIC and not _in_fixed_block(probe, bit) and not _among_stored(data, at)
        ):
            yield at, bit


def stored_ending(data: bytes) -> bytes:
    """The content of the stored block with which `data` ends, if it does."""
    blocks = _stored_blocks(data)
    return next((data[at + 4 :] for at, length in blocks if at + 4 + length == len(data)), b"")


def lead_in(byte: int, bit: int, literal: int) -> bytes:
    """`byte` from `bit` on, behind blocks that keep it in its place within a byte.

    Shifting the stream instead would break stored blocks, which are aligned to bytes. An odd
    offset takes a block with one nine-bit `literal` (144 to 255), which lands in the window.
    """
    bits = f"010{literal + 256:09b}0000000" if bit % 2 else ""
    while len(bits) % 8 != bit:
        bits += _EMPTY_FIXED_BLOCK
    value = int(bits[::-1] or "0", 2) | byte >> bit << len(bits)
    return value.to_bytes(len(bits) // 8 + 1, "little")


def _inflates(data: bytes) -> bool:
    state = zlib.decompressobj(-zlib.MAX_WBITS, zdict=bytes(WINDOW))
    try:
        state.decompress(data)
    except zlib.error:
        return False
    return not state.unused_data


def _in_fixed_block(data: bytes, bit: int) -> bool:
    """A symbol has at most 31 bits, so in a fixed block one of these offsets starts one."""
    number = int.from_bytes(data, "little") >> bit
    return any(
        _inflates((number >> shift << 3 | 0b010).to_bytes(len(data) + 1, "little")[:-6])
        for shift in range(32)
    )


def _among_stored(data: bytes, at: int) -> bool:
    """It may lie inside a stored block, since one holds it or closely follows it.

    A header alone is too often chance, so the block after it must inflate too.
    """
    offset = max(at - LONGEST_STORED_BLOCK, 0)
    near = data[offset : at + LONGEST_STORED_BLOCK]
    ends = {offset + start + 4 + length for start, length in _stored_blocks(near)}
    sound = (end for end in ends if at < end < len(data) and _inflates(data[end : end + _PROBE]))
    return at not in ends and any(sound)


def _dynamic_headers(piece: bytes) -> Iterator[tuple[int, int]]:
    """All offsets are tested at once: bit N of each integer here is about offset N."""
    number = int.from_bytes(piece, "little")
    everywhere = (1 << 8 * min(len(piece), _SLICE)) - 1
    bit = [number >> shift & everywhere for shift in range(17)]
    found = bit[2] & (everywhere ^ (bit[0] | bit[1]))  # BFINAL 0 and BTYPE 2
    for first in (4, 9):  # HLIT and HDIST are 30 or 31 where their four high bits are set.
        found ^= found & bit[first] & bit[first + 1] & bit[first + 2] & bit[first + 3]
    found &= _complete_codes(number, bit[13:17], everywhere)
    flags = found.to_bytes(len(piece), "little")
    for match in _SET_BYTE.finditer(flags):
        for shift in range(8):
            if flags[match.start()] >> shift & 1:
                yield (8 * match.start() + shift,) * 2


def _complete_codes(number: int, count_bits: list[int], everywhere: int) -> int:
    """Where the HCLEN + 4 three-bit lengths make a complete code: their 2^-length sum to 1."""
    ones = (1 << number.bit_length() + 8) - 1
    choices = [(ones ^ number >> shift, number >> shift) for shift in range(3)]
    has_length = [choices[0][n & 1] & choices[1][n >> 1 & 1] & choices[2][n >> 2] for n in range(8)]
    digits = [0] * 8  # digits[n] has the weight 2^-n.
    overflow = 0
    present = everywhere
    for index in range(19):
        if index >= 4:
            present ^= present & _equal(count_bits, index - 4, everywhere)
        carry = 0
        for length in range(7, 0, -1):
            # Each offset has one length, so it never has both a term and a carry.
            term = has_length[length] >> 17 + 3 * index & present | carry
            carry = digits[length] & term
            digits[length] ^= term
        overflow |= digits[0] & carry
        digits[0] |= carry
    for digit in digits[1:]:
        overflow |= digit
    return digits[0] ^ digits[0] & overflow


def _equal(bits: list[int], value: int, everywhere: int) -> int:
    equal = everywhere
    for shift, bit in enumerate(bits):
        equal &= bit if value >> shift & 1 else bit ^ everywhere
    return equal


def _after_stored_blocks(piece: bytes) -> Iterator[tuple[int, int]]:
    """A stored block's own bytes are left out, or a chance header would pass them off as output."""
    for at, length in _stored_blocks(piece):
        if at <= _SLICE:
            yield 8 * at, 8 * (at + 4 + length)


def _stored_blocks(data: bytes) -> Iterator[tuple[int, int]]:
    """Where LEN stands before its complement and behind two zero bits of BTYPE, and its value."""
    number = int.from_bytes(data, "little")
    differences = (number ^ number >> 16).to_bytes(len(data), "little")
    at = 0
    while (at := differences.find(b"\xff\xff", at + 1, max(len(data) - 2, 0))) > 0:
        if data[at - 1] < 64:
            yield at, int.from_bytes(data[at : at + 2], "little")
