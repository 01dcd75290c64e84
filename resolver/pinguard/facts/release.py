"""The version that a binary prints for its own `--version`, found without running it."""

import re

from pinguard.facts.interface import DistributionFiles

MAX_SCANNED = 48 << 20


def read_release(files: DistributionFiles, path: str) -> str | None:
    pattern = _pattern(path.rpartition("/")[2])
    match = pattern and re.search(
        pattern, files.parse(path, lambda file: file.read(0, MAX_SCANNED))
    )
    return match[1].decode() if match else None


def from_data(data: object) -> str | None:
    if data is not None and not re.fullmatch(r"[0-9]+(\.[0-9]+)+((a|b|rc)[0-9])?", str(data)):
        raise ValueError("not a release")
    return None if data is None else str(data)


def _pattern(name: str) -> bytes | None:
    # Symbol versions will not do for glibc: some releases add none, and RHEL backports some.
    if re.fullmatch(r"libc(\.so\.6|-[0-9.]+\.so)", name):
        return rb"GNU C Library [^\n\0]* release version ([0-9]+\.[0-9]+)"
    if re.fullmatch(r"ld-musl-.*\.so\.1|libc\.so", name):
        return rb"\0(1\.[0-9]\.[0-9]{1,2})(?:[-_]git[0-9a-z-]*)?\0"
    if name == "nvcc":
        return rb"Cuda compilation tools, release ([0-9]+\.[0-9]+)"
    if python := re.fullmatch(r"(?:lib)?python(3\.[0-9]+)[dmt]*(\.so[0-9.]*)?", name):
        return rb"(%b\.[0-9]{1,2}(?:(?:a|b|rc)[0-9])?)\+?\0" % re.escape(python[1]).encode()
    return None
