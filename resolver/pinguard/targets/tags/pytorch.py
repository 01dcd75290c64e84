"""pytorch/pytorch, whose torch brings its own CUDA libraries."""

from dataclasses import replace

from packaging.version import Version

from pinguard.data import table
from pinguard.model.target import Target
from pinguard.targets.described.cuda import (
    cudnn_sonames,
    install_flavour,
    members,
    toolkit_libraries,
)
from pinguard.targets.described.files import add_libraries
from pinguard.targets.described.notes import mark_incomplete, record, set_env
from pinguard.targets.described.pythons import install_python
from pinguard.targets.described.releases import UncoveredError, as_of
from pinguard.targets.described.torch import preinstall_torch
from pinguard.targets.tags.grammar import TAG, CatalogueImage


def pytorch_image(image: CatalogueImage) -> Target:
    match = image.match_tag(r"(\d+\.\d+\.\d+)-cuda(\d+\.\d+)-cudnn(\d+)-(runtime|devel)")
    torch, cuda, facts = Version(match[1]), Version(match[2]), table("images")["pytorch"]
    layout = as_of(facts["layout"], torch)
    if layout is None:
        first = next(iter(facts["layout"]))
        raise UncoveredError(f"the catalogue knows the images of torch {first} and later")
    origin = f"the catalogue, for torch {torch}"
    target = mark_incomplete(image.system(str(as_of(facts["distro"], torch)), origin))
    if match[4] == "devel":
        target = install_flavour(target, cuda, "devel", TAG)
    else:
        target = record(replace(target, cuda=cuda), "CUDA", cuda, "the tag; it comes with torch")
    python = Version(str(as_of(facts["python"], torch)))
    target = install_python(target, python, "conda" if "conda" in layout else "os", origin)

    packages, _ = members(facts["cuda-packages"].split())
    brought = [entry.soname for entry in toolkit_libraries(cuda) if entry.package in packages]
    brought += [*cudnn_sonames(int(match[3])), *str(as_of(facts["also"], torch)).split()]
    if layout == "conda":
        shared = [name for name in brought if not name.startswith("libcudnn")]
        target = add_libraries(target, shared, f"{target.python.prefix}/lib")
    else:
        torch = Version(f"{torch}+cu{cuda.major}{cuda.minor}")
    env = {"LD_LIBRARY_PATH": facts["library-path"], "PYTORCH_VERSION": match[1]}
    return preinstall_torch(set_env(target, env), torch, "cuda", TAG, brings=brought)
