"""Commands that make, move, fetch and unpack files."""

import posixpath
import re
from itertools import pairwise
from pathlib import Path

from pinguard.dockerfile.knowledge import is_one_of, mentions
from pinguard.dockerfile.libraries import is_about_gpus, is_library
from pinguard.dockerfile.paths import absolute, has_wildcard, is_within, url_name
from pinguard.dockerfile.shell.arguments import Arguments, parse
from pinguard.dockerfile.shell.call import NOTHING, QUIET, UNDECIDED, Call, CommandResult, Handler
from pinguard.dockerfile.text import is_known, unknown
from pinguard.dockerfile.tree import Downloaded, Hosted, MadeFolder, Opaque, Symlink
from pinguard.model.build import RemovedFiles
from pinguard.project.names import is_requirements

MAX_FIND_DEPTH = 4
_FIND_ACTIONS = ("-exec", "-execdir", "-delete")


def _mkdir(call: Call) -> CommandResult:
    for name in call.parse().names:
        call.tree.put(call.path(name), MadeFolder())
    return QUIET


def _touch(call: Call) -> CommandResult:
    for name in call.parse().names:
        if call.tree.get(call.path(name)) is None:
            call.write(call.path(name), NOTHING)
    return QUIET


def _note_removal(call: Call, path: str) -> None:
    inside = path.partition("-packages/")[2]
    name = re.match(r"[A-Za-z]\w*(?=[*-][^/]*$|$)", inside)
    is_package = name and not is_one_of("python.tools", name[0]) and "test" not in name[0]
    if is_package or is_library(inside) or is_about_gpus(inside):
        call.unchecked(f"installed files are removed: {path}")
    elif not inside and re.match(r"/(usr|lib|opt|\*)", path) and is_known(path):
        after, certain = len(call.image.os_packages), not call.shell.uncertain
        call.image.removed_files.append(RemovedFiles(path, call.source, after, certain))


def _note_packages(call: Call, target: str, origin: str) -> None:
    if re.search(r"/(site|dist)-packages(/\w+)?$", target):
        call.unchecked(f"{origin} is put among the installed packages")


def _rm(call: Call) -> CommandResult:
    image, names = call.image, call.parse().names
    for name in names:
        _note_removal(call, call.path(name))
    if call.shell.uncertain:
        return QUIET
    for path in (path for name in names for path in call.paths(name)):
        if path == "/" or not is_known(path):
            continue
        whole = path.removesuffix("/*")
        image.placed_files = [old for old in image.placed_files if not is_within(old.path, whole)]
        if call.tree.get(path) or path in call.tree.files:
            call.tree.remove(path)
        for prefix in [prefix for prefix in image.environments if is_within(prefix, path)]:
            del image.environments[prefix]
            image.installs = [each for each in image.installs if each.environment != prefix]
    return QUIET


def _ends(call: Call, arguments: Arguments) -> tuple[list[str], str, bool]:
    """The sources, the destination, and whether that is a folder into which they go."""
    names = arguments.names
    if folder := arguments.last("target-directory"):
        return names, call.path(folder), True
    if len(names) < 2:
        return names, call.cwd, True
    destination = call.path(names[-1])
    into = (
        len(names) > 2
        or posixpath.basename(names[-1]) in ("", ".", "..")
        or has_wildcard(names[0])
        or call.tree.is_folder(destination)
        or is_one_of("base.folders", destination)
    )
    return names[:-1], destination, into and not arguments.has("T")


def _copy(call: Call) -> CommandResult:
    arguments = call.parse("cp")
    if call.name == "install" and arguments.has("d"):
        return _mkdir(call)
    names, destination, into = _ends(call, arguments)
    for name in names:
        contents = name.endswith("/.") or name == "." or (call.name == "rsync" and name[-1:] == "/")
        for path in call.paths(name):
            is_one = path in call.tree.files or not has_wildcard(posixpath.basename(path))
            whole = into and not contents and is_one
            target = absolute(destination, posixpath.basename(path)) if whole else destination
            if path == target:
                continue
            origin = call.origin(path)
            if call.shell.uncertain and not call.tree.is_folder(path):
                call.tree.put(target, Opaque("copied under a condition that cannot be decided"))
            else:
                call.tree.copy(call.tree, path, target, call.tree.origin(path))
                if call.name == "mv" and not is_within(target, path):
                    call.tree.remove(path)
                    if is_library(path):
                        _note_removal(call, path)
            _note_packages(call, target, origin)
            if not mentions("installers.without_libraries", origin):
                listed = isinstance(call.tree.get(target), Hosted)
                call.note_files(target, f"{origin} is copied to {target}", listed=listed)
    return QUIET


def _ln(call: Call) -> CommandResult:
    arguments = call.parse("cp")
    names, destination, into = _ends(call, arguments)
    for name in names:
        link = absolute(destination, posixpath.basename(name)) if into else destination
        is_relative = arguments.has("s") and not arguments.has("r") and not name.startswith("~")
        target = absolute(posixpath.dirname(link), name) if is_relative else call.path(name)
        if has_wildcard(name):
            link = destination
        elif link not in call.tree.link_chain(target):
            call.tree.put(link, Symlink(target))
        # The driver is never looked for, and a toolkit under a second name is the same toolkit.
        is_folder = not is_library(link) and not has_wildcard(name)
        is_toolkit = is_folder and is_one_of("libraries.toolkits", target)
        if not mentions("libraries.driver", target) and not is_toolkit:
            call.note_files(link, f"{link} is linked to {target}")
    return QUIET


def _alternatives(call: Call) -> CommandResult:
    match [word.value for word in call.words if word.value not in ("--quiet", "--force")]:
        case ["--install", link, name, target, priority, *_]:
            rank, key = priority.zfill(12), f"alternatives.{name}"
            if rank >= call.image.settings.get(key, ""):
                call.image.settings[key] = rank
                call.tree.put(f"/etc/alternatives/{name}", Symlink(call.path(target)))
            call.tree.put(call.path(link), Symlink(f"/etc/alternatives/{name}"))
        case ["--set", name, target]:
            call.tree.put(f"/etc/alternatives/{name}", Symlink(call.path(target)))
            call.tree.put(f"/usr/bin/{name}", Symlink(f"/etc/alternatives/{name}"))
    return QUIET


def _download(call: Call) -> CommandResult:
    arguments = call.parse()
    urls = [name for name in arguments.names if "://" in name or not is_known(name)]
    output = arguments.last("output")
    if not (urls := urls or arguments.names[-1:]):
        return CommandResult()
    if output == "-" or (call.name == "curl" and not output and not arguments.has("remote-name")):
        return CommandResult(call.assumed_success().succeeded, Downloaded(urls[0]))
    folder = call.path(arguments.last("folder") or ".")
    for url in urls:
        path = call.path(output) if output else absolute(folder, url_name(url))
        call.write(path, Downloaded(url))
        if is_library(path):
            call.note_files(path, f"{url} is saved as {path}")
    return CommandResult(output=NOTHING)


def _tar(call: Call) -> CommandResult:
    words = list(call.words)
    if words and not words[0].value.startswith("-"):
        words[0] = words[0].rewritten(f"-{words[0].value}")
    if words and re.fullmatch("-[A-Za-z]*f[A-Za-z]+", words[0].value):
        words[0] = words[0].rewritten(words[0].value.replace("f", "") + "f")
    arguments = parse(words, "tar")
    if arguments.has("x", "extract"):
        exact = arguments.has("directory", "strip-components")
        _unpack(call, arguments.last("file") or "-", arguments.last("directory"), exact)
    return QUIET


def _unzip(call: Call) -> CommandResult:
    arguments = call.parse()
    _unpack(call, (arguments.names or ["-"])[0], arguments.last("d"), arguments.has("d"))
    return QUIET


def _unpack(call: Call, archive: str, folder: str | None, exact: bool) -> None:
    origin, path = call.origin(archive), call.path(folder or ".")
    call.tree.unpacked[path] = f"from {origin}"
    _note_packages(call, path, origin)
    if not mentions("installers.without_libraries", origin):
        call.note_files(path, f"{origin} is unpacked into {path}", loose=not exact)


def _find(call: Call) -> CommandResult:
    values = call.values
    start = next((n for n, value in enumerate(values) if value in _FIND_ACTIONS), 0)
    if not start:
        return UNDECIDED
    words, tests = call.words[start + 1 : -1], dict(pairwise(values[:start]))
    folder, name = values[0], tests.get("-name", "*")
    if values[start] == "-delete" or not words or words[0].value == "rm":
        if is_library(name) and values[1:start] == ["-name", name]:
            for depth in range(MAX_FIND_DEPTH + 2):
                _note_removal(call, call.path(f"{folder}/{'*/' * depth}{name}"))
        elif "-packages/" in folder and (name == "*" or {"!", "-not"} & set(values)):
            _note_removal(call, call.path(folder))
        return QUIET
    paths = [f"{folder}/{name}"]
    # Only requirements files are worth a search of the repository.
    if is_requirements(Path(name)):
        if {"-path", "-not", "!", "-prune", "-mindepth"} & set(values[:start]):
            paths = [unknown(name)]
        else:
            paths = _below(call, folder, name, tests.get("-maxdepth", "")) or paths
    for path in paths:
        result = call.run([word.rewritten(word.value.replace("{}", path)) for word in words])
    return result


def _below(call: Call, folder: str, name: str, depth: str) -> list[str]:
    levels = range(int(depth) if re.fullmatch("[0-9]", depth) else MAX_FIND_DEPTH)
    patterns = (call.path(f"{folder}/{'*/' * n}{name}") for n in levels)
    return [path for pattern in patterns for path in call.tree.glob(pattern)]


def _ls(call: Call) -> CommandResult:
    names = call.parse().names
    if len(names) != 1 or not has_wildcard(names[0]) or call.words[0].value.startswith("-l"):
        return UNDECIDED
    paths = call.paths(names[0])
    return CommandResult(call.exists(paths[0]), call.prints("\n".join(paths)).output)


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("cp", "mv", "install", "rsync"), _copy),
    **dict.fromkeys(("update-alternatives", "alternatives"), _alternatives),
    **dict.fromkeys(("curl", "wget", "aria2c"), _download),
    **dict.fromkeys(("rm", "unlink"), _rm),
    "find": _find,
    "ln": _ln,
    "ls": _ls,
    "mkdir": _mkdir,
    "tar": _tar,
    "touch": _touch,
    "unzip": _unzip,
}
