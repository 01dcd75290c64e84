"""The CUDA images: nvidia/cuda, NGC's monthly images, and pytorch/pytorch."""

from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.version import Version

from pinguard.data import table
from pinguard.model.distribution import UNKNOWN_RELEASE
from pinguard.model.target import Target
from pinguard.targets.described.cuda import (
    cudnn_sonames,
    install_cudnn,
    install_flavour,
    install_toolkit,
    members,
    toolkit_libraries,
)
from pinguard.targets.described.files import (
    add_libraries,
    add_links,
    add_unsure,
    files_of,
    installer_of,
)
from pinguard.targets.described.notes import add_note, mark_incomplete, record, set_env
from pinguard.targets.described.packages import preinstall_listed, preinstall_torch
from pinguard.targets.described.pythons import distribution_python, install_python
from pinguard.targets.described.releases import UncoveredError, as_of, minor_of
from pinguard.targets.os_packages.debian import add_base
from pinguard.targets.tags.grammar import TAG, CatalogueImage

# The first releases of 11.0 and 11.1 were tagged without their patch number.
_CUDA_TAG = r"(\d+\.\d+\.\d+|11\.[01])-(?:(?:cudnn(\d*)-)?(runtime|devel)|base)-([a-z]+[\d.]+)"
_NGC_TAG = (
    r"(\d\d\.\d\d)-(?:(?P<variant>[a-z0-9-]+-)?py3(?:-min|-sdk)?"
    r"|cuda(?P<cuda>\d+\.\d+)-(?:inference-)?(?P<flavour>runtime|devel)-(?P<os>ubuntu[\d.]+))"
)


def cuda_image(image: CatalogueImage) -> Target:
    release, cudnn, flavour, distro = image.match_tag(_CUDA_TAG).groups()
    cuda, facts = Version(release), table("images")["cuda"]
    target = image.system(distro)
    nccl = not any(fnmatchcase(image.tag, pattern) for pattern in facts["without-nccl"])
    target = install_flavour(target, cuda, flavour or "base", TAG, nccl=nccl)
    if installer_of(target) == "apt":
        lacks = frozenset(facts["devel-lacks"])
        unknown = tuple(replace(each, ruled_out=lacks) for each in target.doubts)
        target = replace(add_base(target, "cuda-base"), doubts=unknown)
    if cudnn is not None:
        if not cudnn and cudnn_in_tag(cuda) != "cudnn":
            numbered = image.tag.replace("cudnn", cudnn_in_tag(cuda))
            raise UncoveredError(f"the tags of CUDA {cuda} name cuDNN's major, as in {numbered}")
        major, known = cudnn or cudnn_major(cuda), facts["cudnn-of"].get(release, "")
        version = Version(known if known.startswith(f"{major}.") else major)
        target = install_cudnn(target, version, TAG, development=flavour == "devel")
    return set_env(target, _cuda_env(target, cuda))


def cudnn_major(cuda: Version) -> str:
    return str(as_of(table("images")["cuda"]["cudnn"], cuda))


def cudnn_in_tag(cuda: Version) -> str:
    return str(as_of(table("images")["cuda"]["cudnn-word"], cuda))


def ngc_image(image: CatalogueImage) -> Target:
    match = image.match_tag(_NGC_TAG)
    facts = table("ngc")
    month, variant = match[1], match["variant"] or ""
    # Such an image is built on the PyTorch image of an earlier month.
    if "trtllm" in variant and month in facts["trtllm"]:
        month = facts["trtllm"][month]
    elif "trtllm" in variant and month > (last := max(facts["trtllm"])):
        raise UncoveredError(f"the catalogue knows the TensorRT-LLM images up to {last}")
    if month not in facts["months"]:
        first, *_, last = facts["months"]
        raise UncoveredError(f"the catalogue knows NGC's releases {first} to {last}, not {month}")
    row, origin = facts["months"][month], f"NGC's release {month}"
    cuda = Version(row["cuda"])
    if match["cuda"] and Version(match["cuda"]) != minor_of(cuda):
        cuda, origin = Version(match["cuda"]), TAG

    target = image.system(match["os"] or str(as_of(facts["distro"], Version(month))), origin)
    target = mark_incomplete(install_flavour(target, cuda, match["flavour"] or "devel", origin))
    target = install_cudnn(target, Version(row["cudnn"]), origin, development=True)
    target = _add_ngc_libraries(target, Version(month))
    target = set_env(target, {"CUDA_VERSION": str(cuda), "LD_LIBRARY_PATH": facts["library-path"]})
    if not match["cuda"]:
        target = install_python(target, distribution_python(target), "os", origin)
    is_pytorch = image.repository == "nvidia/pytorch"
    if is_pytorch and (constraints := as_of(facts["constraint-file"], Version(month))):
        target = set_env(target, {"PIP_CONSTRAINT": constraints})
    is_vllm = "vllm" in variant and Version(month) >= Version(facts["vllm-with-ngc-torch"])
    is_trtllm = "trtllm" in variant and match[1] in facts["trtllm"]
    if is_pytorch or is_vllm or is_trtllm:
        torch = f"{row['torch']}+nv{month}" if "torch" in row else f"2+{UNKNOWN_RELEASE}"
        target = preinstall_torch(target, Version(torch), "cuda", f"NGC's release {month}")
        return preinstall_listed(target, facts["packages"] if is_pytorch else {}, Version(month))
    note = "the image's own Python packages are not known; `pinguard snapshot` reads them"
    return add_note(target, note) if variant else target


def _cuda_env(target: Target, cuda: Version) -> dict[str, str]:
    facts = table("images")["cuda"]
    branches: list[int] = as_of(facts["drivers"], cuda) or []
    ranges = [f",driver>={branch},driver<{branch + 1}" for branch in branches] or [""]
    brands = str(as_of(facts["brands"], cuda)).split()
    clauses = [f"brand={brand}{each}" for each in ranges for brand in brands]
    return {
        "CUDA_VERSION": str(cuda),
        "LD_LIBRARY_PATH": str(as_of(facts["library-path"], cuda)),
        "NVARCH": "sbsa" if target.arch == "aarch64" else target.arch,
        "NVIDIA_DRIVER_CAPABILITIES": "compute,utility",
        "NVIDIA_REQUIRE_CUDA": " ".join([f"cuda>={minor_of(cuda)}", *clauses]),
        "NVIDIA_VISIBLE_DEVICES": "all",
        "PATH": f"/usr/local/cuda/bin:{target.env['PATH']}",
    }


def _add_ngc_libraries(target: Target, month: Version) -> Target:
    facts = table("ngc")
    for folder, names in facts["hpcx"].items():
        target = add_libraries(target, names.split(), folder)
    target = add_links(target, {"/usr/local/mpi": "/opt/hpcx/ompi"})
    major = as_of(facts["tensorrt"], month)
    tensorrt = [f"{name}.so.{major or 0}" for name in facts["tensorrt-libraries"].split()]
    if major:
        target = add_libraries(target, tensorrt)
    else:
        target = add_unsure(target, tensorrt, "the major of this image's TensorRT is not known")
    # NGC takes cuBLAS and others from later updates than its toolkit's own.
    files = files_of(target)
    toolkits = {folder: minor_of(cuda) for folder, cuda in files.toolkits.items()}
    return replace(target, files=replace(files, toolkits=toolkits))


def pytorch_image(image: CatalogueImage) -> Target:
    """Its torch brings its own CUDA libraries."""
    match = image.match_tag(r"(\d+\.\d+\.\d+)-cuda(\d+\.\d+)-cudnn(\d+)-(runtime|devel)")
    torch, cuda, facts = Version(match[1]), Version(match[2]), table("images")["pytorch"]
    layout = as_of(facts["layout"], torch)
    if layout is None:
        first = next(iter(facts["layout"]))
        raise UncoveredError(f"the catalogue knows the images of torch {first} and later")
    origin = f"the catalogue, for torch {torch}"
    target = mark_incomplete(image.system(str(as_of(facts["distro"], torch)), origin))
    library_path = facts["library-path"]
    if match[4] == "devel" and layout == "pip":
        target = install_toolkit(target, cuda, ["cuda-toolkit"], TAG)
        library_path = f"/usr/local/cuda/lib64:{library_path}"
    elif match[4] == "devel":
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
    target = preinstall_listed(target, table("image-packages")["pytorch"], Version(match[1]))
    env = {"LD_LIBRARY_PATH": library_path, "PYTORCH_VERSION": match[1]}
    return preinstall_torch(set_env(target, env), torch, "cuda", TAG, brings=brought)
