"""A conda environment as a layer of the target: its libraries and its Python distributions."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import InvalidName, NormalizedName, canonicalize_name
from packaging.version import InvalidVersion, Version

from pinguard.data import table
from pinguard.model.artifact import Metadata
from pinguard.model.conda import CondaEnvironment, CondaPackage, CondaSpec
from pinguard.model.distribution import UNKNOWN_RELEASE, Distribution
from pinguard.model.target import Described, Target
from pinguard.targets.described.files import files_of
from pinguard.targets.described.notes import add_note, set_env
from pinguard.targets.described.pythons import CONDA_LIBRARIES
from pinguard.targets.described.system import compiler_runtime

_SITE = re.compile(r"(?:lib/python[^/]+/)?site-packages/")
_INFO = re.compile(r".*/([^-/]+)(?:-([^-/]+?))?(?:-py[^/]*)?\.(?:dist|egg)-info")
_EXTENSION = re.compile(r"site-packages/.*\.so$")
_FRAMEWORK = re.compile(r"site-packages/.*/lib[^./]*\.so$")
_LIBSTDCXX = re.compile(r"lib/libstdc\+\+\.so\.6\.0\.(\d+)")
_PREFIX = re.compile(r"\$\{?CONDA_PREFIX\b\}?")
_UNREAD = "it comes from conda, and only wheels are judged"


def add_conda(target: Target, conda: CondaEnvironment) -> Target:
    for step in conda.steps:
        if step.library_path:
            folders = target.python.prefix.join(_PREFIX.split(step.library_path))
            own = target.env.get("LD_LIBRARY_PATH", "")
            target = set_env(target, {"LD_LIBRARY_PATH": f"{folders}:{own}".rstrip(":")})
    specs = [spec for step in conda.steps for spec in step.specs_for(target.arch)]
    if conda.packages is None:
        return _with_distributions(target, list(_stated(target, specs)))
    for note in conda.notes:
        target = add_note(target, note)
    is_new = conda.steps[0].creates
    # What the image's conda has already stays, unless a step names it.
    present = {each.name for each in target.files.installed(target.python)}
    named = {spec.name for spec in specs}
    solved = _solved(target, {each.name: each for each in conda.packages})
    new = [d for name, d in solved if is_new or name in named or d.name not in present]
    return _with_libraries(_with_distributions(target, new), conda.packages, is_new=is_new)


def _with_distributions(target: Target, new: Sequence[Distribution]) -> Target:
    files = files_of(target)
    return replace(target, files=replace(files, distributions=(*files.distributions, *new)))


def _with_libraries(target: Target, packages: Sequence[CondaPackage], *, is_new: bool) -> Target:
    """None of them is in ld.so.cache. They are found through the RPATH of conda's Python."""
    files, prefix = files_of(target), target.python.prefix
    paths = [path for each in packages for path in each.paths if not _SITE.match(path)]
    own = {f"{prefix}/{path}": Described() for path in paths if ".so" in path}
    for found in filter(None, map(_LIBSTDCXX.fullmatch, paths)):
        own[f"{prefix}/lib/libstdc++.so.6"] = Described((f"GLIBCXX_3.4.{found[1]}",))
    if cudnn := next((each for each in packages if each.name in ("libcudnn", "cudnn")), None):
        target = replace(target, cudnn=_version(cudnn.version))
    if "bin/nvcc" in paths:
        target = replace(target, nvcc_known=False)
    if not is_new:
        return replace(target, files=replace(files, libraries={**own, **files.libraries}))
    # Every Python of conda's has its headers, which are told by libpython.
    guessed = re.compile(rf"{re.escape(prefix)}/lib/(?!libpython)")
    others = {path: each for path, each in files.libraries.items() if not guessed.match(path)}
    assumed = compiler_runtime(table("distros")["conda"], or_newer=True)
    return replace(
        target,
        files=replace(files, libraries=others | own),
        ld_cache={name: path for name, path in target.ld_cache.items() if name not in assumed},
        doubts=tuple(each for each in target.doubts if each != CONDA_LIBRARIES),
    )


def _solved(
    target: Target, packages: Mapping[str, CondaPackage]
) -> Iterator[tuple[str, Distribution]]:
    """Each Python distribution, with the name of the conda package that holds it."""
    releases = {name: list(_releases(each)) for name, each in packages.items()}
    for name, package in packages.items():
        needed = _with_dependencies(name, packages) if releases[name] else ()
        offers = {posixpath.basename(p) for each in needed for p in each.paths if ".so" in p}
        # Only a framework with libraries of its own, which an extension links, is a requirement.
        linked = [
            Requirement(other)
            for each in map(packages.get, package.depends)
            if each and _has(each, _FRAMEWORK) and _has(package, _EXTENSION)
            for other, _ in releases[each.name]
        ]
        for each, version in releases[name]:
            found = _distribution(target, Metadata(each, version, tuple(linked)), package.modules)
            yield name, replace(found, offers=frozenset(offers), offers_only=True)


def _has(package: CondaPackage, pattern: re.Pattern[str]) -> bool:
    return any(map(pattern.search, package.paths))


def _with_dependencies(name: str, packages: Mapping[str, CondaPackage]) -> list[CondaPackage]:
    """Python's own are left out: importing a package does not load them."""
    found, seen = [packages[name]], {name, "python"}
    for package in found:
        new = [each for each in package.depends if each in packages and each not in seen]
        seen.update(new)
        found += (packages[each] for each in dict.fromkeys(new))
    return found


def _releases(package: CondaPackage) -> Iterator[tuple[NormalizedName, Version]]:
    """As pip sees them: conda's `pytorch` holds `torch-2.4.1.dist-info`."""
    for found in filter(None, map(_INFO.fullmatch, package.paths)):
        with suppress(InvalidName):
            yield canonicalize_name(found[1], validate=True), _version(found[2] or package.version)


def _stated(target: Target, specs: Sequence[CondaSpec]) -> Iterator[Distribution]:
    """With no solve, a spec stands for the distribution of its name, so that pip keeps that."""
    renamed = table("dockerfile")["conda"]["renamed"]
    for spec in specs:
        release = _version(spec.version or "")
        if len(release.release) < 3 and not spec.is_file:
            release = Version(f"{release.public}+{UNKNOWN_RELEASE}")
        with suppress(InvalidName):
            name = canonicalize_name(renamed.get(spec.name, spec.name), validate=True)
            yield _distribution(target, Metadata(name, release), [name.replace("-", "_")])


def _version(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        return Version(f"0+{UNKNOWN_RELEASE}")


def _distribution(target: Target, metadata: Metadata, modules: Sequence[str]) -> Distribution:
    location = target.python.site_packages[0]
    key = f"conda:{location}/{metadata.name}-{metadata.version}.dist-info"
    return Distribution(
        key, metadata, location=location, unread=_UNREAD, modules=frozenset(modules)
    )
