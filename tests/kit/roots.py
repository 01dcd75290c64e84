"""Small root file systems, stated as a mapping from path to content."""

import struct
from pathlib import Path
from typing import NamedTuple

from tests.kit.native import shared_object

LIB = "/usr/lib/x86_64-linux-gnu"
SITE = "/usr/local/lib/python3.12/site-packages"


class Symlink(NamedTuple):
    target: str


def glibc(version="2.39"):
    banner = f"GNU C Library (GNU libc) stable release version {version}.\n"
    return shared_object("libc.so.6", defines=("open@GLIBC_2.17",)) + banner.encode()


def interpreter(version="3.12.4"):
    return shared_object(defines=("Py_Initialize",)) + f"\0{version}\0".encode()


def debian():
    return {
        "/lib": Symlink("usr/lib"),
        f"{LIB}/libc.so.6": glibc(),
        "/etc/os-release": Symlink("../usr/lib/os-release"),
        "/usr/lib/os-release": 'ID=debian\nVERSION_ID="12"\n',
        "/etc/debian_version": "12.5\n",
        "/etc/apt/sources.list": "",
    }


def python(prefix="/usr/local", version="3.12.4", suffix=""):
    tag = version.rpartition(".")[0] + suffix
    return {
        f"{prefix}/bin/python{tag}": interpreter(version),
        f"{prefix}/bin/python3": Symlink(f"python{tag}"),
        f"{prefix}/lib/python{tag}/os.py": "",
    }


def base():
    """Like the official Python images."""
    return debian() | python()


def installed(name, version, files=None, *, site=SITE, requires=()):
    files = files or {}
    info = f"{name}-{version}.dist-info"
    fields = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    return {
        **{f"{site}/{path}": content for path, content in files.items()},
        f"{site}/{info}/METADATA": "\n".join(fields) + "\n\nName: not a header\n",
        f"{site}/{info}/RECORD": "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"]),
    }


def ld_cache(entries, *, old=False, new=True):
    """`entries` holds a soname, a path, and perhaps flags and hwcap bits."""
    rows = [(*entry, *(0x0303, 0)[len(entry) - 2 :]) for entry in entries]
    strings, places = b"", []
    for name, path, _, _ in rows:
        places.append((len(strings), len(strings) + len(name) + 1))
        strings += f"{name}\0{path}\0".encode()
    start = 48 + 24 * len(rows) if new else 0
    content = b""
    if old:
        content = b"ld.so-1.7.0\0" + struct.pack("<I", len(rows))
        for (name, path), row in zip(places, rows, strict=True):
            content += struct.pack("<iII", row[2], start + name, start + path)
        content += bytes(-len(content) % 8 if new else 0)
    if new:
        content += b"glibc-ld.so.cache1.1" + struct.pack("<II20x", len(rows), len(strings))
        for (name, path), row in zip(places, rows, strict=True):
            content += struct.pack("<iII4xQ", row[2], start + name, start + path, row[3])
    return content + strings


def write_root(folder, files):
    for path, content in files.items():
        place = Path(folder, path.lstrip("/"))
        place.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Symlink):
            place.symlink_to(content.target)
        else:
            place.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(folder)
