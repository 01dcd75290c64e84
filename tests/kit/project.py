"""A small project whose newest release needs CUDA 13, on a CUDA 12 image, with no network."""

from tests.kit.native import shared_object, wheel

IMAGE = "nvidia/cuda:12.9.0-cudnn-devel-ubuntu24.04"
DOCKERFILE = f"""\
FROM {IMAGE}
RUN apt-get update && apt-get install -y python3-pip
COPY requirements.txt .
RUN pip install -r requirements.txt
"""


def engine_wheels(folder):
    """engine 1.1 needs CUDA 13, and engine 1.0 needs CUDA 12."""
    for version, cuda in (("1.0", 12), ("1.1", 13)):
        library = shared_object(needs=(f"libcublas.so.{cuda}",), module="core")
        wheel(folder, "engine", version, {"engine/__init__.py": "", "engine/core.so": library})
    return folder


def engine_project(folder, requirement="engine"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "Dockerfile").write_text(DOCKERFILE)
    (folder / "requirements.txt").write_text(f"# the one requirement\n{requirement}\n")
    return folder
