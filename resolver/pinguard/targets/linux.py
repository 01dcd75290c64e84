"""Docker's and ld.so's defaults, for described images and for those that are read."""

from pinguard.model.architecture import SPELLINGS
from pinguard.model.errors import PinguardError

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""What Docker gives an image that sets no PATH."""

# The folders that are compiled into a loader.
MUSL_FOLDERS = ("/lib", "/usr/local/lib", "/usr/lib")
LIB64_FOLDERS = ("/lib64", "/usr/lib64")
PLAIN_FOLDERS = ("/lib", "/usr/lib")


def multiarch_folders(arch: str) -> tuple[str, ...]:
    """Debian's loader tries these before the plain ones."""
    return (f"/lib/{arch}-linux-gnu", f"/usr/lib/{arch}-linux-gnu")


def parse_arch(text: str | None) -> str | None:
    if text is not None and text not in SPELLINGS:
        raise PinguardError(f"unknown architecture {text}", hint="choose x86_64 or aarch64")
    return text and SPELLINGS[text]
