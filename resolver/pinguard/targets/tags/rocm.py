"""rocm/dev-* and rocm/pytorch."""

from packaging.version import Version

from pinguard.data import table
from pinguard.model.target import Target
from pinguard.targets.described import pythons
from pinguard.targets.described.notes import set_env
from pinguard.targets.described.packages import preinstall_listed, preinstall_torch
from pinguard.targets.described.releases import as_of
from pinguard.targets.described.rocm import install_rocm
from pinguard.targets.os_packages.debian import add_base
from pinguard.targets.tags.grammar import TAG, CatalogueImage

_RELEASE = r"\d+\.\d+(?:\.\d+)?"


def rocm_dev_image(image: CatalogueImage) -> Target:
    flavours = table("images")["rocm"]["flavours"]
    release, flavour = image.match_tag(rf"({_RELEASE})(?:-({'|'.join(flavours)}))?").groups("")
    distro = image.repository.removeprefix("rocm/dev-")
    target = add_base(image.system(distro), "build-essential")
    target = install_rocm(target, Version(release), [flavours[flavour]], TAG)
    python = pythons.distribution_python(target)
    return pythons.install_python(target, python, "os", "the distribution's python3")


def rocm_pytorch_image(image: CatalogueImage) -> Target:
    pattern = rf"rocm({_RELEASE})_(\w[\w.]*?)_py(3\.\d+)_pytorch_(?:release_)?({_RELEASE})"
    release, distro, python, torch = image.match_tag(pattern).groups()
    rocm, facts = Version(release), table("images")["rocm"]
    target = add_base(image.system(distro), "build-essential")
    target = install_rocm(target, rocm, [facts["flavours"]["complete"]], TAG)
    prefix = str(as_of(facts["environment"], rocm)).format(python=python)
    if prefix.startswith(pythons.CONDA_PREFIX):
        target = pythons.install_python(target, Version(python), "conda", TAG, prefix=prefix)
    else:
        target = pythons.install_python(target, Version(python), "image", TAG)
        target = pythons.enter_environment(target, prefix, isolated=True)
    target = set_env(target, {"ROCM_PATH": "/opt/rocm"})
    target = preinstall_listed(target, table("image-packages")["rocm"], rocm)
    return preinstall_torch(target, Version(f"{torch}+rocm{rocm}"), "rocm", TAG)
