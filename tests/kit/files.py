"""A repository in a few lines, and what was read from it in a form that is easy to compare."""

from pathlib import Path
from textwrap import dedent

from packaging.markers import default_environment


def write(files, folder="."):
    """Text loses its indentation and its first line break; bytes are written as they are."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = dedent(content).removeprefix("\n").encode()
        path.write_bytes(content)
    return Path(folder, next(iter(files)))


def texts(demands):
    return [str(demand.requirement) for demand in demands]


def placed(demands):
    return [f"{demand.source} {demand.requirement}" for demand in demands]


def on_linux(demands, python="3.12", arch="x86_64"):
    """The demands whose markers hold there, without those markers."""
    target = default_environment() | {
        "python_version": python,
        "python_full_version": f"{python}.1",
        "platform_machine": arch,
        "sys_platform": "linux",
    }
    return sorted(
        str(demand.requirement).partition(";")[0].strip()
        for demand in demands
        if demand.requirement.marker is None or demand.requirement.marker.evaluate(target)
    )
