"""The version that a binary spells out for its own `--version`, found without running it."""

import re

from pinguard.elf.source import Bytes

MAX_SCANNED = 48 << 20

_GLIBC = re.compile(r"libc(\.so\.6|-[0-9.]+\.so)")
_MUSL = re.compile(r"ld-musl-.*\.so\.1|libc\.so")
_PYTHON = re.compile(r"(?:lib)?python(3\.[0-9]+)[dmt]*(\.so[0-9.]*)?")


def embedded_release(name: str, source: Bytes) -> str | None:
    pattern = _pattern(name)
    match = pattern and re.search(pattern, source.read(0, min(source.size, MAX_SCANNED)))
    return match[1].decode() if match else None


def _pattern(name: str) -> bytes | None:
    # Symbol versions will not do for glibc: some releases add none, and RHEL backports some.
    if _GLIBC.fullmatch(name):
        return rb"GNU C Library [^\n\0]* release version ([0-9]+\.[0-9]+)"
    if _MUSL.fullmatch(name):
        return rb"\0(1\.[0-9]\.[0-9]{1,2})(?:[-_]git[0-9a-z-]*)?\0"
    if name == "nvcc":
        return rb"Cuda compilation tools, release ([0-9]+\.[0-9]+)"
    if python := _PYTHON.fullmatch(name):
        return rb"(%b\.[0-9]{1,2}(?:(?:a|b|rc)[0-9])?)\+?\0" % re.escape(python[1]).encode()
    return None
