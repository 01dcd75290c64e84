"""An image as the configuration describes it."""

from dataclasses import replace

from packaging.version import InvalidVersion, Version

from pinguard.model.build import OsPackage, PythonChoice
from pinguard.model.config import ImageFacts
from pinguard.model.target import Target
from pinguard.targets.described.cuda import install_cudnn, install_flavour
from pinguard.targets.described.distros import parse_release, unknown_release
from pinguard.targets.described.files import add_libraries, installer_of
from pinguard.targets.described.notes import add_note, add_unknown_libraries
from pinguard.targets.described.pythons import choose_python
from pinguard.targets.described.releases import UncoveredError
from pinguard.targets.described.rocm import install_rocm
from pinguard.targets.described.system import minimal_system
from pinguard.targets.os_packages.install import install_packages


def describe_stated(name: str, arch: str, facts: ImageFacts, like: Target | None) -> Target:
    """`like` is the image that `facts.like` names."""
    origin = str(facts.source or "the configuration")
    if like:
        target = replace(like, name=name)
    elif facts.distro:
        target = minimal_system(name, parse_release(facts.distro), arch, origin)
    else:
        target = minimal_system(name, unknown_release(), arch)
        assumed = f"so glibc {target.libc.version} is assumed"
        target = add_note(target, f"its facts name no `distro` and no `like`, {assumed}")
    if facts.cuda:
        target = install_flavour(target, _version("cuda", facts.cuda), "devel", origin)
    if facts.cudnn:
        target = install_cudnn(target, _version("cudnn", facts.cudnn), origin, development=True)
    if facts.rocm:
        target = install_rocm(target, _version("rocm", facts.rocm), ["rocm"], origin)
    if facts.python:
        target = choose_python(target, PythonChoice(facts.python, source=facts.source))
    installer = installer_of(target) or "apt"
    packages = [OsPackage(package, installer, facts.source) for package in facts.os_packages]
    target = install_packages(target, packages)
    target = add_libraries(target, facts.libraries)
    return add_unknown_libraries(target, "its facts need not list every library", facts.source)


def _version(key: str, text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UncoveredError(f"{key} = {text!r} is no version") from None
