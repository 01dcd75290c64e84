"""COPY and ADD: files, and the libraries and Python packages that may be among them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter

from pinguard.dockerfile.knowledge import is_one_of, known, mentions
from pinguard.dockerfile.libraries import is_about_gpus, is_library
from pinguard.dockerfile.paths import absolute, has_wildcard, is_within, rebased, url_name
from pinguard.dockerfile.pythons import choice_of, minor_in, system_environment
from pinguard.dockerfile.state import (
    Install,
    PlacedFiles,
    PythonEnvironment,
    StageState,
    unchecked_step,
)
from pinguard.dockerfile.text import is_known
from pinguard.dockerfile.tree import Downloaded, Exported, Hosted, Opaque, StageTree, Written
from pinguard.model.build import Transfer
from pinguard.model.source import Source

_PACKAGES = re.compile(r"(.*?)/lib(?:64)?(?:/python[^/]*(?:/(?:site|dist)-packages)?)?(?:/\*)?")
_SYSTEM_PREFIX = re.compile(r"/|/usr(/local)?|/opt(/conda|/venv)?")
_INTERPRETER = re.compile(
    r"/|/usr(/local)?(/lib(64)?)?|/opt|/root|/home(/[^/]+)?|.*/\.local/share(/uv)?"
    r"|(?!.*(-packages|/bin/)).*(python|conda|pyenv|mamba|miniforge).*"
)
_ARCHIVE = re.compile(r"\.(tar|tgz|tbz2?|txz)(\.\w+)?$")


def context_tree(tree: StageTree) -> StageTree:
    return StageTree(tree.context, {"/": Hosted((tree.context.folder,))})


def _targets(
    tree: StageTree, name: str, destination: str, into: bool, is_folder: bool = False
) -> list[tuple[str, str]]:
    """Each path that `name` matches, and where it goes. For a folder, its contents go there."""
    pattern = absolute("/", name)
    pairs = []
    for path in (tree.glob(pattern) if has_wildcard(pattern) else []) or [pattern]:
        inside = into and not is_folder and not tree.is_folder(path)
        pairs.append((path, absolute(destination, posixpath.basename(path) if inside else "")))
    return pairs


def add_url(image: StageState, url: str, destination: str, into: bool, source: Source) -> None:
    if re.search(r"\.git(#.*)?$|^git@", url):
        address, _, ref = url.partition("#")
        image.tree.clone(destination, address, ref or None)
        return
    path = absolute(destination, url_name(url)) if into else destination
    image.tree.put(path, Downloaded(url))
    if is_library(path):
        _note_files(image, path, f"{url} is saved as {path}", source)


def copy_from_context(
    image: StageState, name: str, destination: str, into: bool, source: Source, *, unpacks: bool
) -> None:
    tree, context = context_tree(image.tree), image.tree.context
    for path, target in _targets(tree, name, destination, into):
        if unpacks and _ARCHIVE.search(path):
            image.tree.unpacked[destination] = f"from {name}"
            _note_files(image, destination, f"{name} is unpacked into {destination}", source)
        elif hosted := tree.host_path(path):
            image.tree.put(target, Hosted((hosted,)))
            _note_files(image, target, f"{name} is copied to {target}", source, listed=True)
        else:
            if not has_wildcard(path):
                context.missed.add(path)
                file = Hosted((context.path(path),)) if is_known(path) else Opaque()
                image.tree.put(target, file)
            # A folder of libraries is often kept out of version control.
            if is_library(path) or "." not in posixpath.basename(path):
                place = target if is_library(path) else destination
                if place != "/":
                    reason = f"{name}, which is not here, is copied to {place}"
                    _note_files(image, place, reason, source)


def copy_with_parents(image: StageState, name: str, destination: str) -> None:
    tree = context_tree(image.tree)
    for path in tree.glob(absolute("/", name)):
        image.tree.copy(tree, path, rebased(path, "/", destination), "")


def _note_files(
    image: StageState, path: str, reason: str, source: Source, *, listed: bool = False
) -> None:
    entry = unchecked_step(reason, source, system=True, gpu=is_about_gpus(reason))
    image.placed_files.append(PlacedFiles(path, entry, listed))


def copy_from_image(
    image: StageState, other: StageState, name: str, destination: str, into: bool, source: Source
) -> None:
    """`other` is an earlier stage, or an image of which only the name is known."""
    if image.base == "scratch" and absolute("/", name) == destination == "/":
        _flatten(image, other)
        return
    last = posixpath.basename(name.rstrip("/"))
    is_file = is_library(last) or bool(re.search(r"\.[a-z]\w*$", last[1:])) or "/bin/" in name
    is_folder = other.tree.get(absolute("/", name)) is None and not is_file
    for path, target in _targets(other.tree, name, destination, into, is_folder):
        image.tree.copy(other.tree, path, target, f"copied from {other.base}")
        image.copied_python |= _may_hold_python(other, path)
        copied = _copy_installs(image, other, path, target, source)
        for placed in other.placed_files:
            if is_within(placed.path, path):
                image.placed_files.append(replace(placed, path=rebased(placed.path, path, target)))
        if isinstance(other.tree.get(path), Hosted | Written | Exported):
            continue
        if mentions("installers.without_libraries", f"{other.base} {path}"):
            continue
        if "-packages" in path or (copied and not _SYSTEM_PREFIX.fullmatch(path)):
            continue
        whole = re.fullmatch(r"/|/usr(/local|/lib(64|/\w+-linux-gnu)?)?|/opt", path)
        gpu = is_about_gpus(f"{path} {target}") or bool(whole and _has_gpu_libraries(other))
        reason = f"{path} is copied from a stage or image on {other.base}"
        step = unchecked_step(reason, source, system=True, gpu=gpu)
        image.placed_files.append(PlacedFiles(target, step))


def _may_hold_python(image: StageState, path: str) -> bool:
    """An interpreter with its standard library. A virtual environment only links to one."""
    pythons = [*image.providers.values(), *(each.python for each in image.environments.values())]
    providers = {each.provider for each in pythons}
    folder = image.variables.get("UV_PYTHON_INSTALL_DIR")
    if folder or "uv" in providers:
        folder = folder or f"{image.home}/.local/share/uv/python"
        if is_within(folder, path) or is_within(path, folder):
            return True
    if providers & {"conda", "source"}:  # These may lie anywhere.
        return True
    return path not in image.environments and bool(_INTERPRETER.fullmatch(path))


def _flatten(image: StageState, other: StageState) -> None:
    """`FROM scratch` and `COPY --from=other / /`: its files without its ENV, USER or WORKDIR."""
    kept = {name: getattr(image, name) for name in ("variables", "env", "workdir", "user", "shell")}
    vars(image).update(vars(other.fork()) | kept)


def _has_gpu_libraries(image: StageState) -> bool:
    names = " ".join((image.base, *(package.name for package in image.os_packages)))
    return is_about_gpus(names) or any(each.gpu_libraries for each in image.unchecked)


def _copy_installs(
    image: StageState, other: StageState, path: str, target: str, source: Source
) -> bool:
    """Copy the installs whose files are under `path`. True if there were any."""
    # conda's root was only assumed, and this copy names the real one.
    is_root = re.fullmatch(r"\.?(micro)?mamba|(mini|ana)conda3?", posixpath.basename(path))
    if is_root and not any(is_within(prefix, path) for prefix in other.environments):
        path = known("conda.usual_root")
    homes = {
        prefix: rebased(prefix, path, target)
        for prefix in other.environments
        if is_within(prefix, path)
    }
    for old, new in homes.items():
        python = other.environments[old].python
        python = replace(python, version=python.version or other.base_python, prefix=new)
        image.environments[new] = PythonEnvironment(python)
    installs = list(_moved(image, other, homes, path, target))
    key = attrgetter("environment", "step", "unchecked", "conda")
    present = list(map(key, image.installs))
    image.installs += [new for new in installs if key(new) not in present]
    copied = bool(installs or homes)
    if copied or is_one_of("python.environment_folders", path):
        # A script may have installed packages there. Its system libraries are not copied.
        image.unchecked += [
            replace(entry, system_libraries=False, gpu_libraries=False)
            for entry in other.unchecked
            if (entry.gpu_libraries or not entry.system_libraries) and entry not in image.unchecked
        ]
        if not copied:
            reason = f"the packages in {path} come with {other.base}"
            image.unchecked.append(unchecked_step(reason, source))
    return copied


def _moved(
    image: StageState, other: StageState, homes: dict[str, str], path: str, target: str
) -> Iterator[Install]:
    for install in other.installs:
        if install.environment in homes and not install.folder:
            yield replace(_as(install, Transfer.PREFIX), environment=homes[install.environment])
        elif _lies_under(other, install, path):
            install = _as(install, _transfer(install, path, target))
            home = _destination(image, other, install, target)
            in_place = home.startswith("/") or _SYSTEM_PREFIX.fullmatch(_prefix_in(target))
            yield replace(install, environment=home, folder=None if in_place else target)


def _transfer(install: Install, path: str, target: str) -> Transfer:
    """The packages stay in their `lib/python3.N`, unless that is taken off or renamed."""
    builder = install.step.builder if install.step else None
    renamed = "-packages" in path and (not minor_in(path) or minor_in(path) != minor_in(target))
    loose = renamed or (builder and builder.transfer is Transfer.PACKAGES)
    return Transfer.PACKAGES if loose else Transfer.PREFIX


def _as(install: Install, transfer: Transfer) -> Install:
    if not (install.step and install.step.builder):
        return install
    builder = replace(install.step.builder, transfer=transfer)
    return replace(install, step=replace(install.step, builder=builder))


def _prefix_in(path: str) -> str:
    packages = _PACKAGES.fullmatch(path)
    return (packages[1] or "/") if packages else path.removesuffix("/*") or "/"


def _lies_under(image: StageState, install: Install, path: str) -> bool:
    if install.folder:
        return is_within(install.folder, path) or is_within(_prefix_in(path), install.folder)
    if install.environment.startswith("/"):
        return _prefix_in(path) == install.environment
    if _prefix_in(path) in image.environments or re.fullmatch(r"(/usr)?/lib(64)?(/\*)?", path):
        return False
    return bool(_SYSTEM_PREFIX.fullmatch(_prefix_in(path)))


def _destination(image: StageState, other: StageState, install: Install, target: str) -> str:
    if _prefix_in(target) in image.environments:
        return _prefix_in(target)
    builder = install.step.builder if install.step else None
    from_os = any(each.name.startswith("python3") for each in image.os_packages)
    has_one = image.base_python or (from_os and not image.providers)
    if builder and builder.transfer is Transfer.PACKAGES and has_one:
        return system_environment(image, minor_in(target))
    python = choice_of(other, install.environment)
    return system_environment(image, minor_in(target) or python.version or other.base_python)
