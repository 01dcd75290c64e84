"""Real shared objects and wheels, built in a few lines."""

import base64
import hashlib
import subprocess
import tempfile
import zipfile
from functools import cache
from pathlib import Path


@cache
def shared_object(
    soname=None,
    *,
    needs=(),
    defines=(),
    uses=(),
    rpath=None,
    runpath=None,
    module=None,
    flags=(),
):
    """The bytes of a library made by gcc.

    `defines` holds `name` or `name@VERSION`. `uses` holds `name`, `name?` for a weak symbol,
    or `name@VERSION@soname`, with that soname among `needs`.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        exported = [*defines, *([f"PyInit_{module}"] if module else [])]
        (folder / "lib.c").write_text(_source(exported, uses))
        command = ["gcc", "-shared", "-fPIC", "-nostdlib", "-o", "out", "lib.c", *flags]
        command.append("-Wl,--no-as-needed")
        for number, need in enumerate(needs):
            owned = tuple(use.rpartition("@")[0] for use in uses if use.endswith(f"@{need}"))
            (folder / f"need{number}.so").write_bytes(shared_object(need, defines=owned))
            command.append(f"need{number}.so")
        if script := _version_script(defines):
            (folder / "versions").write_text(script)
            command.append("-Wl,--version-script=versions")
        for option, value in (("-soname", soname), ("-rpath", rpath or runpath)):
            if value:
                command += ["-Xlinker", option, "-Xlinker", value]
        command.append("-Wl,--enable-new-dtags" if runpath else "-Wl,--disable-new-dtags")
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return (folder / "out").read_bytes()


def _source(defines, uses):
    lines = ["static int filler;"]
    for number, symbol in enumerate(defines):
        name = symbol.partition("@")[0]
        lines.append(f'int d{number}(void) __asm__("{name}"); int d{number}(void) {{ return 0; }}')
    for number, symbol in enumerate(uses):
        name = symbol.partition("@")[0].rstrip("?")
        weak = "__attribute__((weak))" if symbol.endswith("?") else ""
        lines.append(f'extern int u{number}(void) __asm__("{name}") {weak};')
        lines.append(f"static void *p{number} __attribute__((used)) = (void *) u{number};")
    return "\n".join(lines)


def _version_script(defines):
    versions = {}
    for symbol in defines:
        name, _, version = symbol.partition("@")
        if version:
            versions.setdefault(version, []).append(name)
    return "\n".join(f"{v} {{ global: {'; '.join(names)}; }};" for v, names in versions.items())


def wheel(folder, name, version, files=None, *, requires=(), extras=(), tag=None, headers=()):
    """Write a wheel that pip and uv can install, and return its path."""
    files = dict(files or {})
    native = any(".so" in path for path in files)
    tag = tag or ("py3-none-manylinux_2_17_x86_64" if native else "py3-none-any")
    stem = f"{name.replace('-', '_')}-{version}"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
    metadata += [f"Provides-Extra: {extra}" for extra in extras]
    metadata += [f"Requires-Dist: {requirement}" for requirement in requires]
    files[f"{stem}.dist-info/METADATA"] = "\n".join(metadata) + "\n"
    files[f"{stem}.dist-info/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: {str(not native).lower()}\n"
        f"Tag: {tag}\n"
    )
    path = Path(folder) / f"{stem}-{tag}.whl"
    path.parent.mkdir(parents=True, exist_ok=True)
    record = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            archive.writestr(member, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
            record.append(f"{member},sha256={digest.decode()},{len(data)}")
        record.append(f"{stem}.dist-info/RECORD,,")
        archive.writestr(f"{stem}.dist-info/RECORD", "\n".join(record) + "\n")
    return path
