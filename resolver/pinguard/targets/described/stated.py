"""An image as the configuration describes it."""

from packaging.version import InvalidVersion, Version

from pinguard.model.build import OsPackage, PythonChoice
from pinguard.model.config import ImageFacts
from pinguard.model.target import Target, UnknownLibraries
from pinguard.targets.described.cuda import install_cudnn, install_flavour
from pinguard.targets.described.distros import library_folder, parse_release, unknown_release
from pinguard.targets.described.files import add_libraries
from pinguard.targets.described.pythons import choose_python
from pinguard.targets.described.remarks import UncoveredError, add_note, add_unknown_libraries
from pinguard.targets.described.rocm import install_rocm
from pinguard.targets.described.system import minimal_system
from pinguard.targets.os_packages.install import install_packages


def stated_system(name: str, arch: str, facts: ImageFacts) -> Target:
    if facts.distro:
        return minimal_system(name, parse_release(facts.distro), arch, _origin(facts))
    target = minimal_system(name, unknown_release(), arch)
    note = f"its facts name no `distro` and no `like`, so glibc {target.libc.version} is assumed"
    return add_note(target, note)


def add_stated(target: Target, facts: ImageFacts) -> Target:
    origin = _origin(facts)
    if facts.cuda:
        target = install_flavour(target, _version("cuda", facts.cuda), "devel", origin)
    if facts.cudnn:
        target = install_cudnn(target, _version("cudnn", facts.cudnn), origin, development=True)
    if facts.rocm:
        target = install_rocm(target, _version("rocm", facts.rocm), ["rocm"], origin)
    if facts.python:
        target = choose_python(target, PythonChoice(facts.python, source=facts.source))
    installer = (target.distro.installer if target.distro else None) or "apt"
    packages = [OsPackage(name, installer, facts.source) for name in facts.os_packages]
    target = install_packages(target, packages)
    target = add_libraries(target, library_folder(target), facts.libraries)
    return add_unknown_libraries(
        target, UnknownLibraries("its facts need not list every library", facts.source)
    )


def _origin(facts: ImageFacts) -> str:
    return str(facts.source or "the configuration")


def _version(key: str, text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UncoveredError(f"{key} = {text!r} is no version") from None
