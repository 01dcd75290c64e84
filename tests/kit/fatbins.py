"""GPU code: written by hand where a test needs much or broken code, else by real compilers."""

import os
import struct
import subprocess
import tempfile
import zlib
from importlib import metadata
from pathlib import Path

import zstandard

from tests.kit.native import shared_object
from tests.kit.needs import need_program

_HIP_SOURCE = """
struct dim3 { unsigned x, y, z; };
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
static __attribute__((global)) void kernel(int *p) { *p = 1; }
static void *used __attribute__((used)) = (void *) kernel;
"""


def container(*targets, payload=b"\x01" * 8):
    """`targets` are like `sm_90a`, or `compute_80@8.7` for PTX with its version."""
    entries = b""
    for target in targets:
        name, _, isa = target.partition("@")
        prefix, number = name.split("_")
        major, minor = map(int, (isa or "1.7").split("."))
        flags = {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
        kind = {"compute": 1, "sm": 2, "lto": 8, "unknown": 64}[prefix]
        fields = (kind, 0x101, 64, len(payload), minor, major, int(number.rstrip("af")), flags)
        entries += struct.pack("<HHIQ8xHHI8xQ16x", *fields) + payload
    return struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries


def bundle(*targets, payload=b"\x01" * 8):
    ids = [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    start = 32 + sum(24 + len(name) for name in ids)
    table = b"".join(
        struct.pack("<QQQ", start + number * len(payload), len(payload), len(name)) + name
        for number, name in enumerate(ids)
    )
    return b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids)) + table + payload * len(ids)


def compressed(plain, version, method="zstd"):
    packed = zstandard.compress(plain) if method == "zstd" else zlib.compress(plain)
    sizes = {
        1: struct.pack("<I", len(plain)),
        2: struct.pack("<II", 24 + len(packed), len(plain)),
        3: struct.pack("<QQ", 32 + len(packed), len(plain)),
    }
    return (
        b"CCOB" + struct.pack("<HH", version, method == "zstd") + sizes[version] + bytes(8) + packed
    )


def library(nv=None, hip=None, *, placeholder=False, flags=(), **options):
    """A shared object with these bytes as `.nv_fatbin` and `.hip_fatbin`."""
    with tempfile.TemporaryDirectory() as scratch:
        lines = ['.section .note.GNU-stack,"",@progbits']
        for name, content in (("nv", nv), ("hip", hip)):
            if content is not None:
                Path(scratch, name).write_bytes(content)
                lines += [f'.section .{name}_fatbin,"a"', f'.incbin "{scratch}/{name}"']
        if placeholder:
            lines += ['.section .hip_fatbin,"aw",@nobits', ".zero 4096"]
        Path(scratch, "code.s").write_text("\n".join(lines) + "\n")
        return shared_object.__wrapped__(flags=(f"{scratch}/code.s", *flags), **options)


def kernels(package, cuda, *capabilities, bundled=True):
    """The files of a wheel whose module has code for these GPUs, and needs that CUDA."""
    runtime = f"libcudart.so.{cuda}"
    code = container(*(f"sm_{each}" for each in capabilities))
    core = library(nv=code, module="core", needs=(runtime,), runpath="$ORIGIN")
    files = {f"{package}/core.so": core}
    return files | {f"{package}/{runtime}": shared_object(runtime)} if bundled else files


def cuda_program(name):
    """From NVIDIA's own wheel, which the test group installs, or else from the PATH."""
    for distribution in metadata.distributions(name=f"nvidia-cuda-{name}"):
        return next(str(file.locate()) for file in distribution.files if file.name == name)
    return need_program(name)


def cuobjdump(path):
    """NVIDIA's own list: one target for each entry."""
    command = [cuda_program("cuobjdump"), "--list-elf", "--list-ptx", path]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    forms = (line.rpartition(".sm_")[2].split(".") for line in lines if ".sm_" in line)
    return [f"{'sm' if kind == 'cubin' else 'compute'}_{number}" for number, kind in forms]


def nvcc_library(folder, *flags):
    Path(folder, "k.cu").write_text("__global__ void kernel(int *p) { *p = 1; }\n")
    nvcc = [cuda_program("nvcc"), "-c", "-Xcompiler", "-fPIC", "k.cu", "-o", "k.o", *flags]
    return _link(folder, nvcc, "k.o")


def hip_library(folder, *flags):
    """Two source files, so that the section holds two bundles."""
    clang = need_program(os.environ.get("PINGUARD_TEST_CLANG", "clang-19"))
    for name in ("a.hip", "b.hip"):
        Path(folder, name).write_text(_HIP_SOURCE)
    command = [clang, "-x", "hip", "-nogpulib", "-nogpuinc", "-fPIC", "-c", "a.hip", "b.hip"]
    return _link(folder, [*command, *flags], "a.o", "b.o")


def _link(folder, compile_command, *objects):
    for command in (compile_command, ["gcc", "-shared", "-o", "out.so", *objects]):
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return Path(folder, "out.so")
