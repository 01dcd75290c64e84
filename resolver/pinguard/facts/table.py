"""Every fact that a check can ask for. docs/architecture.md tells how to add one."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Generic, TypeVar

from pinguard.facts import protobuf, release
from pinguard.facts.interface import DistributionFiles, JsonEncoding, PackedEncoding
from pinguard.model import codec
from pinguard.model.elf import NOT_ELF, Elf, ElfKind, Symbols, Unread, UnreadableFileError
from pinguard.model.errors import LimitError
from pinguard.model.gpu import GpuCode
from pinguard.model.module import ModuleCode
from pinguard.model.numpy_abi import NumpyAbi, is_python_glue

T = TypeVar("T")

NOT_STORED = Unread("a snapshot does not hold it")
_NOT_WALKED = re.compile(r"/tests/(.*/)?test_|/python3[.0-9t]+/(?!(site|dist)-packages/)")


@dataclass(frozen=True, eq=False)
class Fact(Generic[T]):
    name: str
    version: int
    """Raise it when the reader or the encoding changes. Older stored values are then not used."""
    encoding: JsonEncoding[T] | PackedEncoding[T]
    reader: Callable[[DistributionFiles, str], T]
    kept_for: Callable[[str, Elf | Unread], bool] | None = None
    """Whether a snapshot keeps it for a file, given the file's path in the image and its `ELF`.

    An image is read as a stream, so the reader of such a fact gets that one file, by its base name.
    """
    snapshot_name: str | None = None
    """Where snapshot 1 has another word for it."""
    omitted: T | Unread = NOT_STORED
    """The value that a snapshot leaves out. It must also be true of every older snapshot."""
    needed_offline: bool = True
    """False for one that older caches lack. Offline it is then unread, and the run goes on."""

    def read(self, files: DistributionFiles, path: str) -> T | Unread:
        """A broken file is `Unread`; a failed download raises."""
        try:
            return self.reader(files, path)
        except (UnreadableFileError, LimitError) as error:
            return Unread(error.message)


def _lazy(module: str, reader: str) -> Callable[[DistributionFiles, str], Any]:
    """For a reader whose imports a warm run must not pay for."""
    return lambda *arguments: getattr(import_module(f"pinguard.facts.{module}"), reader)(*arguments)


def _is_linked_against(path: str, elf: Elf | Unread) -> bool:
    """Of all programs, only an interpreter provides symbols to a wheel."""
    if isinstance(elf, Unread) or elf.kind is ElfKind.LIBRARY:
        return True
    return elf.kind is ElfKind.EXECUTABLE and "python" in path.rpartition("/")[2]


def _may_be_imported(path: str, _: Elf | Unread) -> bool:
    """Tests and the standard library are never walked, and are much of an image's Python."""
    return path.endswith((".py", ".pyi")) and not _NOT_WALKED.search(path)


ELF: Fact[Elf] = Fact(
    name="confirmed",
    version=1,
    encoding=JsonEncoding(codec.elf_to_data, codec.elf_from_data, tag=b"E"),
    reader=_lazy("libraries", "read_elf"),
    kept_for=lambda _, elf: elf != NOT_ELF,
    snapshot_name="elf",
    omitted=NOT_ELF,
)
"""Never inferred, unlike the entries of `Distribution.libraries`."""

RELEASE: Fact[str | None] = Fact(
    name="release",
    version=1,
    encoding=JsonEncoding(lambda text: text, release.from_data),
    reader=release.read_release,
    kept_for=lambda _, elf: isinstance(elf, Elf) and elf.kind is not ElfKind.OTHER,
    omitted=None,
)
"""The version that a C library, an interpreter or nvcc prints for `--version`."""

GPU_CODE: Fact[GpuCode] = Fact(
    name="gpu-code",
    version=1,
    encoding=JsonEncoding(GpuCode.to_data, GpuCode.from_data, tag=b"G"),
    reader=_lazy("gpu", "read_all"),
    kept_for=_is_linked_against,
    snapshot_name="gpu",
    omitted=GpuCode(complete=True),
)

GPU_SAMPLE = replace(GPU_CODE, name="gpu-sample", reader=_lazy("gpu", "read_sample"))
"""It may rest on part of a large section. A snapshot answers it with `GPU_CODE`."""

SYMBOLS: Fact[Symbols] = Fact(
    name="symbols",
    version=1,
    encoding=PackedEncoding(
        codec.symbols_to_bytes,
        codec.symbols_from_bytes,
        codec.symbols_to_parts,
        codec.symbols_from_parts,
    ),
    reader=_lazy("libraries", "read_symbols"),
    kept_for=_is_linked_against,
)

TEXT: Fact[str] = Fact(
    name="text",
    version=1,
    encoding=JsonEncoding(str, str),
    reader=lambda files, path: files.read(path).decode("utf-8-sig", errors="replace"),
)

LISTING: Fact[tuple[str, ...]] = Fact(
    name="listing",
    version=1,
    encoding=JsonEncoding(list, tuple),
    reader=lambda files, _: files.names,
)
"""Every path in the distribution. The request's path is empty."""

MODULE_PATHS: Fact[tuple[str, ...]] = Fact(
    name="module-paths",
    version=1,
    encoding=JsonEncoding(list, tuple),
    reader=_lazy("python.reader", "read_paths"),
    needed_offline=False,
)
"""The paths of `LISTING` that an import can find."""

MODULE_CODE: Fact[ModuleCode] = Fact(
    name="module-code",
    version=7,
    encoding=PackedEncoding(
        ModuleCode.to_bytes,
        ModuleCode.from_bytes,
        lambda code: [code.to_json()],
        lambda part: ModuleCode.from_json(part(0)),
    ),
    reader=_lazy("python.reader", "read_code"),
    kept_for=_may_be_imported,
    needed_offline=False,
)

NUMPY_ABI: Fact[NumpyAbi] = Fact(
    name="numpy-abi",
    version=1,
    encoding=JsonEncoding(lambda abi: abi.value, NumpyAbi),
    reader=_lazy("extensions", "read_numpy_abi"),
    kept_for=lambda path, elf: bool(getattr(elf, "modules", ())) or is_python_glue(path),
)

PROTOBUF_CODE: Fact[str | None] = Fact(
    name="protobuf-code",
    version=1,
    encoding=JsonEncoding(lambda text: text, protobuf.from_data),
    reader=protobuf.read_generated,
    kept_for=lambda path, _: path.endswith("_pb2.py"),
)

PROTOBUF_SWITCH: Fact[bool] = Fact(
    name="protobuf-switch",
    version=1,
    encoding=JsonEncoding(bool, bool),
    reader=protobuf.names_a_switch,
    kept_for=_may_be_imported,
    omitted=False,
)
"""The file names a variable that makes the runtime accept any generated code."""

TYPE_NAMES: Fact[tuple[str, ...]] = Fact(
    name="type-names",
    version=1,
    encoding=JsonEncoding(list, tuple),
    reader=_lazy("extensions", "read_type_names"),
    needed_offline=False,
)

FACTS: dict[str, Fact[Any]] = {row.name: row for row in globals().values() if isinstance(row, Fact)}
"""Each row above, by name."""
