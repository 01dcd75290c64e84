"""What a Python is and where it imports from, worked out from files as its `site` would."""

import posixpath
import re
from collections.abc import Iterator, Mapping

from packaging.version import Version

from pinguard.model.elf import ElfKind
from pinguard.model.target import TKINTER, Python
from pinguard.targets.tree.base import FileTree, join

_VERSIONED = re.compile(r"python([23]\.[0-9]+)[dm]*(t?)d?")
_RELEASE = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+((a|b|rc)[0-9]+)?")


def read_python(tree: FileTree, path: str, env: Mapping[str, str]) -> Python | None:
    """`path` is the name by which it is started: a link's folder can make it a venv."""
    real = tree.resolve(path)
    if real is None or tree.file(real) is None:
        return None
    home = posixpath.dirname(posixpath.dirname(path))
    venv = _venv_settings(tree, home)
    base = _base_executable(tree, real, venv)
    prefix = posixpath.dirname(posixpath.dirname(base))
    tag = _tag(tree, base, home if venv is not None else prefix)
    if tag is None or _is_wrapper(tree, base, prefix, tag):
        return None
    own = [] if venv is None else _plain_sites(tree, home, tag)
    shared = venv is None or venv.get("include-system-site-packages", "true").lower() == "true"
    system = _base_sites(tree, prefix, tag)
    if shared:
        own += [*filter(tree.is_folder, _user_site(tag, env)), *system]
    if venv is None:
        # pip on Debian and Fedora keeps out of /usr.
        home = "/usr/local" if prefix == "/usr" and "/local/" in system[0] else prefix
    return Python(
        version=_version(tree, base, tag, venv or {}),
        prefix=home,
        site_packages=_import_path(tree, own, env),
        executable=real,
        free_threaded=tag.endswith("t"),
        command=path,
        lacks=_split_off(tree, prefix, tag),
    )


def is_interpreter_name(name: str) -> bool:
    return name in ("python", "python3") or bool(_VERSIONED.fullmatch(name))


def is_metadata_name(name: str) -> bool:
    return name.endswith((".dist-info", ".egg-info")) or name == "EGG-INFO"


def path_lines(tree: FileTree, pth: str) -> list[str]:
    """The folders that a .pth file adds. Its `import` lines are code, and stay unread."""
    lines = (line.strip() for line in tree.lines(pth))
    paths = (line for line in lines if line and not line.startswith(("#", "import ", "import\t")))
    folders = (posixpath.normpath(posixpath.join(posixpath.dirname(pth), path)) for path in paths)
    return list(filter(tree.is_folder, folders))


def _venv_settings(tree: FileTree, home: str) -> dict[str, str] | None:
    path = join(home, "pyvenv.cfg")
    if tree.file(path) is None:
        return None
    pairs = (line.partition("=") for line in tree.lines(path))
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _base_executable(tree: FileTree, real: str, venv: Mapping[str, str] | None) -> str:
    """A venv made with --copies has no link to follow."""
    if not venv or _venv_settings(tree, posixpath.dirname(posixpath.dirname(real))) is None:
        return real
    minor = ".".join((venv.get("version") or venv.get("version_info", "")).split(".")[:2])
    named = (venv.get("executable"), join(venv.get("home", "/"), f"python{minor}"))
    return next((found for path in named if path and (found := tree.resolve(path))), real)


def _is_wrapper(tree: FileTree, executable: str, prefix: str, tag: str) -> bool:
    """A script with no standard library beside it only starts some other Python."""
    elf = tree.elf(executable)
    script = elf is not None and elf.kind is ElfKind.OTHER
    return script and not tree.is_folder(join(prefix, f"lib/python{tag}"))


def _tag(tree: FileTree, executable: str, prefix: str) -> str | None:
    """`3.12`, or `3.13t` for a free-threaded build."""
    name = posixpath.basename(executable)
    if match := _VERSIONED.fullmatch(name):
        return match[1] + match[2]
    if not name.startswith(("python", "platform-python")):
        return None
    matches = filter(None, map(_VERSIONED.fullmatch, tree.names(join(prefix, "lib"))))
    tags = [match[1] + match[2] for match in matches]
    # Where `python3` is a hard link or a copy, look for an equal file with a versioned name.
    elf = tree.elf(executable)
    same = [tag for tag in tags if elf and tree.elf(f"{prefix}/bin/python{tag}") == elf]
    return max(same or tags, key=lambda tag: Version(tag.rstrip("t")), default=None)


def _version(tree: FileTree, executable: str, tag: str, venv: Mapping[str, str]) -> Version:
    minor = tag.rstrip("t")
    for release in _releases(tree, executable, tag, venv):
        if release and release.startswith(f"{minor}.") and (match := _RELEASE.match(release)):
            return Version(match[0])
    return Version(minor)


def _releases(
    tree: FileTree, executable: str, tag: str, venv: Mapping[str, str]
) -> Iterator[str | None]:
    folder = posixpath.dirname(executable)
    library = f"libpython{tag}.so.1.0"
    places = (f"../lib/{library}", f"../lib64/{library}", f"../lib/*-linux-gnu/{library}")
    for pattern in (posixpath.basename(executable), f"python{tag}", *places):
        yield from map(tree.release, tree.glob(join(folder, pattern)))
    # Last, since it stays as it was when the base Python gets an update.
    yield venv.get("version") or venv.get("version_info")


def _plain_sites(tree: FileTree, prefix: str, tag: str) -> list[str]:
    pure, native = (join(prefix, lib, f"python{tag}/site-packages") for lib in ("lib", "lib64"))
    apart = tree.is_folder(native) and tree.resolve(native) != tree.resolve(pure)
    return [native, pure] if apart else [pure]


def _base_sites(tree: FileTree, prefix: str, tag: str) -> list[str]:
    if prefix == "/usr" and tree.file("/etc/debian_version"):
        folders = (f"/usr/local/lib/python{tag}", "/usr/lib/python3", f"/usr/lib/python{tag}")
        return [join(folder, "dist-packages") for folder in folders]
    if prefix == "/usr" and tree.file("/etc/system-release"):
        places = ("/usr/local/lib64", "/usr/local/lib", "/usr/lib64", "/usr/lib")
        return [join(place, f"python{tag}/site-packages") for place in places]
    return _plain_sites(tree, prefix, tag)


def _split_off(tree: FileTree, prefix: str, tag: str) -> frozenset[str]:
    modules = tree.names(f"/usr/lib/python{tag}/lib-dynload") if prefix == "/usr" else ()
    has_tk = any(name.startswith("_tkinter.") for name in modules)
    return TKINTER if modules and not has_tk and tree.file("/etc/debian_version") else frozenset()


def _user_site(tag: str, env: Mapping[str, str]) -> list[str]:
    base = env.get("PYTHONUSERBASE") or (env.get("HOME") and join(env["HOME"], ".local"))
    if not base or env.get("PYTHONNOUSERSITE"):
        return []
    return [join(base, f"lib/python{tag}/site-packages")]


def _import_path(tree: FileTree, sites: list[str], env: Mapping[str, str]) -> tuple[str, ...]:
    def with_distributions(folders: list[str]) -> list[str]:
        return [f for f in folders if any(map(is_metadata_name, tree.names(f)))]

    entries = [entry for entry in env.get("PYTHONPATH", "").split(":") if entry.startswith("/")]
    folders = with_distributions([posixpath.normpath(entry) for entry in entries])
    for site in sites:
        folders.append(site)
        for name in tree.names(site):
            if name.endswith(".pth") and not name.startswith("."):
                folders += with_distributions(path_lines(tree, join(site, name)))
    unique: dict[str, str] = {}
    for folder in folders:
        unique.setdefault(tree.resolve(folder) or folder, folder)
    return tuple(unique.values())
