"""What a file needs and offers, as the loader sees it."""

from dataclasses import replace

from pinguard.elf.dynamic import Dynamic, read_dynamic
from pinguard.elf.layout import ElfLayout, InvalidElfError, read_layout
from pinguard.elf.sections import gpu_bytes, section_headers
from pinguard.elf.source import Bytes
from pinguard.elf.symbols import module_names
from pinguard.model.elf import NOT_ELF, Elf, ElfKind

_GPUS = ("EM_CUDA", "EM_AMDGPU")
_PF_X = 1
_DF_1_NODEFLIB = 0x800
_DF_1_PIE = 0x8000000


def read_elf(file: Bytes, *, cheaply: Bytes | None = None) -> Elf:
    """Facts that may be left out are read from `cheaply`, a view that may refuse a read."""
    layout = read_layout(file)
    if layout is None:
        return NOT_ELF
    if not is_host_code(layout):
        return Elf(layout.machine, ElfKind.OTHER)
    try:
        return _read_host_code(layout, cheaply or file)
    except InvalidElfError:
        if _is_debug_data(layout):
            return Elf(layout.machine, ElfKind.OTHER)
        raise


def is_host_code(layout: ElfLayout) -> bool:
    return layout.header.e_type in ("ET_DYN", "ET_EXEC") and layout.header.e_machine not in _GPUS


def facts_of(dynamic: Dynamic, cheaply: Bytes) -> Elf:
    layout, tags = dynamic.layout, dynamic.tags
    if any(s.type == "PT_LOAD" and s.offset + s.size > layout.file.size for s in layout.segments):
        raise InvalidElfError("the file ends before its segments do")
    needed = (dynamic.string(value) for tag, value in dynamic.entries if tag == "DT_NEEDED")
    return Elf(
        machine=layout.machine,
        kind=ElfKind.EXECUTABLE if _is_executable(dynamic) else ElfKind.LIBRARY,
        soname=dynamic.string(tags["DT_SONAME"]) if "DT_SONAME" in tags else None,
        needed=tuple(dict.fromkeys(needed)),
        rpath=_search_path(dynamic, "DT_RPATH"),
        runpath=_search_path(dynamic, "DT_RUNPATH"),
        version_needs=tuple(need for _, need in dynamic.version_needs),
        version_defs=tuple(dict.fromkeys(name for _, name in dynamic.version_defs)),
        executable_stack=_wants_executable_stack(layout),
        no_default_folders=bool(tags.get("DT_FLAGS_1", 0) & _DF_1_NODEFLIB),
        modules=module_names(dynamic),
        gpu_bytes=gpu_bytes(replace(layout, file=cheaply)),
    )


def _read_host_code(layout: ElfLayout, cheaply: Bytes) -> Elf:
    if dynamic := read_dynamic(layout):
        return facts_of(dynamic, cheaply)
    # `objcopy --only-keep-debug` leaves an empty dynamic segment; a static program has none.
    static = layout.header.e_type == "ET_EXEC" and layout.segment("PT_DYNAMIC") is None
    return Elf(layout.machine, ElfKind.EXECUTABLE if static else ElfKind.OTHER)


def _is_debug_data(layout: ElfLayout) -> bool:
    """`eu-strip -f` copies the program headers unchanged, so look at the sections."""
    segment = layout.segment("PT_DYNAMIC")
    try:
        headers = section_headers(layout)
    except InvalidElfError:
        return False
    types = {header.sh_type for header in headers if segment and header.sh_addr == segment.address}
    return types == {"SHT_NOBITS"}


def _is_executable(dynamic: Dynamic) -> bool:
    layout, tags = dynamic.layout, dynamic.tags
    if layout.header.e_type == "ET_EXEC" or tags.get("DT_FLAGS_1", 0) & _DF_1_PIE:
        return True
    # Old linkers set no DF_1_PIE. An interpreter alone proves nothing: libc has one.
    return bool(layout.segment("PT_INTERP")) and "DT_DEBUG" in tags and "DT_SONAME" not in tags


def _search_path(dynamic: Dynamic, tag: str) -> tuple[str, ...]:
    return tuple(dynamic.string(dynamic.tags[tag]).split(":")) if tag in dynamic.tags else ()


def _wants_executable_stack(layout: ElfLayout) -> bool:
    stack = layout.segment("PT_GNU_STACK")
    return bool(stack.flags & _PF_X) if stack else layout.machine == "x86_64"
