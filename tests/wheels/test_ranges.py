import random
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from pinguard.elf.source import FileBytes
from pinguard.model.errors import PinguardError
from pinguard.wheels import ranges
from pinguard.wheels.ranges import ByteRange, Ranges, merge
from tests.kit.packed import CountedFile

DATA = random.Random(0).randbytes(3 << 20)


def some_reads(count):
    rng = random.Random(1)
    return [(rng.randrange(len(DATA)), int(2 ** rng.uniform(0, 21))) for _ in range(count)]


def test_no_byte_is_fetched_twice():
    file = CountedFile(DATA)
    kept = Ranges(file)
    for offset, length in [*some_reads(100), (0, len(DATA))]:
        assert kept.read(offset, length) == DATA[offset : offset + length]
    assert file.fetched == len(DATA)


def test_threads_that_read_the_same_parts_get_the_right_bytes():
    kept = Ranges(CountedFile(DATA))
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda r: kept.read(*r) == DATA[r[0] : sum(r)], some_reads(300)))


def test_reading_goes_on_without_a_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(ranges._SpoolFile, "_latest", None)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    file = CountedFile(DATA)
    kept = Ranges(file)
    assert kept.read(5, 100) == kept.read(5, 100) == DATA[5:105]
    assert file.requests == 2


def test_a_file_that_shrinks_is_an_error_and_no_endless_loop(tmp_path):
    path = tmp_path / "a.whl"
    path.write_bytes(DATA)
    kept = Ranges(FileBytes(path))
    path.write_bytes(b"")
    with pytest.raises(PinguardError, match="became shorter"):
        kept.read(0, len(DATA))


def test_spans_merge_across_small_gaps_up_to_a_length():
    spans = [ByteRange(*pair) for pair in [(12, 20), (0, 10), (2, 5), (21, 40), (50, 55)]]
    assert merge(spans, gap=2, longest=30) == [(0, 20), (21, 40), (50, 55)]
