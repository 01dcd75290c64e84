"""State a repository in a few lines, and see its Dockerfile as builds."""

from pathlib import Path
from textwrap import dedent

from pinguard.dockerfile.builds import read_dockerfile

CUDA = "nvidia/cuda:12.9.0-runtime-ubuntu24.04"


def write(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(dedent(content).removeprefix("\n").encode())


def builds(text, files=None, *, name="Dockerfile", **options):
    write({name: text, **(files or {})})
    return read_dockerfile(Path(name), **options)


def build(text, files=None, **options):
    [only] = builds(text, files, **options)
    return only


def after(*lines, files=None, base=CUDA, **options):
    """The build of these instructions, the first of which is on line 2."""
    return build("\n".join((f"FROM {base}", *lines, "")), files, **options)


def asked(build):
    return [str(line.requirement) for step in build.steps for line in step.demands]


def places(build):
    return {d.requirement.name: str(d.source) for step in build.steps for d in step.demands}


def unchecked_level(build):
    """The most that one of its unchecked steps may have installed."""
    if any(each.gpu_libraries for each in build.gaps):
        return "gpu"
    if any(each.system_libraries for each in build.gaps):
        return "system"
    return "listed" if build.gaps else None
