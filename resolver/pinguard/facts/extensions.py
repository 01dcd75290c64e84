"""What the strings of an extension tell: the NumPy that it was built for, and its types."""

import re
from collections.abc import Iterator
from posixpath import basename

from pinguard.elf.sections import find_section
from pinguard.elf.source import Bytes
from pinguard.facts.interface import DistributionFiles
from pinguard.model.elf import UnreadableFileError
from pinguard.model.numpy_abi import NumpyAbi

MAX_SCANNED = 256 << 20

_CHUNK = 1 << 20
_OVERLAP = 128
_NUMPY_2 = b"numpy._core"
_SIGNS: dict[NumpyAbi, list[tuple[bytes, ...]]] = {
    # import_array(), and Cython's check of the size of numpy.dtype.
    NumpyAbi.ONE: [
        (b"module compiled against ABI version 0x", b"_ARRAY_API"),
        (b"size changed, may indicate binary", b"flatiter", b"numpy.core.multiarray failed to"),
    ],
    NumpyAbi.ONE_ON_USE: [(b"pybind11 numpy support requires", b"numpy.core.multiarray")],
}
_STRINGS = {string for signs in _SIGNS.values() for sign in signs for string in sign}


def read_numpy_abi(files: DistributionFiles, path: str) -> NumpyAbi:
    return files.parse(path, _numpy_abi)


def read_type_names(files: DistributionFiles, path: str) -> tuple[str, ...]:
    """A type that is defined in C has its dotted name in `tp_name`."""
    module = re.escape(basename(path).partition(".")[0].encode())
    name = re.compile(rb"(%s\.[\w.]{1,80})\0" % module)
    found = files.parse(path, lambda file: {n for c in _constants(file) for n in name.findall(c)})
    return tuple(sorted(each.decode() for each in found))


def _numpy_abi(file: Bytes) -> NumpyAbi:
    found: set[bytes] = set()
    for data in _constants(file):
        if _NUMPY_2 in data:
            return NumpyAbi.TWO
        found.update(string for string in _STRINGS if string in data)
    built = (abi for abi, signs in _SIGNS.items() if any(map(found.issuperset, signs)))
    return next(built, NumpyAbi.NONE)


def _constants(file: Bytes) -> Iterator[bytes]:
    """In chunks that overlap, so that one of them has a short string whole."""
    section = find_section(file, ".rodata")
    start, size = (section.offset, section.size) if section else (0, file.size)
    data = b""
    for offset in range(0, size, _CHUNK):
        if offset >= MAX_SCANNED:
            raise UnreadableFileError(f"its constants are past the limit of {MAX_SCANNED >> 20} MB")
        data = data[-_OVERLAP:] + file.read(start + offset, min(_CHUNK, size - offset))
        yield data
