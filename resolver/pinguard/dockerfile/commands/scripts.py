"""Shells, scripts, and the commands that run another command."""

import posixpath
import re
from dataclasses import replace

from pinguard.dockerfile.commands.builtins import assignments
from pinguard.dockerfile.commands.conda import activate, install_conda, prefix_of
from pinguard.dockerfile.knowledge import is_one_of, mentions
from pinguard.dockerfile.shell.call import NOTHING, QUIET, Call, CommandResult, Handler
from pinguard.dockerfile.text import SECRET, Text, unknown
from pinguard.dockerfile.tree import Downloaded, Written

_WITH_OPERAND = ("timeout", "flock", "gosu", "su-exec", "taskset")
_START_FILES = (
    "/etc/profile.d/*.sh",
    "/etc/bash.bashrc",
    "~/.profile",
    "~/.bash_profile",
    "~/.bashrc",
)


def _shell(call: Call) -> CommandResult:
    words, flags = list(call.words), ""
    while words and re.match(r"[-+]", words[0].value) and "c" not in flags:
        flag = words.pop(0).value
        flags += {"--login": "l"}.get(flag, "" if flag.startswith("--") else flag[1:])
        if flag.endswith("o") and not flag.startswith("--"):
            del words[:1]
    if "c" in flags:
        names = tuple(word.value for word in words[1:]) or (call.name,)
        return _child(call, words[0] if words else Text(), names, "l" in flags or "i" in flags)
    if "s" in flags or not words:
        words.insert(0, Text.at("-", call.source))
    return run_script(call.running(words))


def _child(
    call: Call, script: Text, arguments: tuple[str, ...], login: bool = False
) -> CommandResult:
    shell = call.shell.child(call, arguments)
    starts = [path for name in _START_FILES for path in call.paths(name)] if login else []
    hooked = call.setting("BASH_ENV") if call.name == "bash" else None
    for path in (*starts, *([call.path(hooked)] if hooked else [])):
        if text := call.tree.read(path):
            replace(shell, required=False).follow(text)
    return shell.follow(script)


def run_script(call: Call) -> CommandResult:
    """`call.program` is a shell script."""
    file, origin = call.open(call.program), call.origin(call.program)
    if mentions("installers.of_conda", origin) and not isinstance(file, Written):
        return install_conda(call, origin)
    if isinstance(file, Written):
        arguments = (call.program, *call.values)
        inner = replace(call, stdin=NOTHING) if call.program == "-" else call
        return _child(inner, file.text, arguments)
    return unread_script(call, origin)


def unread_script(call: Call, origin: str) -> CommandResult:
    if mentions("installers.without_libraries", origin):
        return CommandResult()
    if call.tree.get(call.path(call.program)) is None:
        call.tree.context.missed.add(call.program)
    name = "a script on standard input" if origin == "-" else f"the script {origin}"
    is_fetched = isinstance(call.open(call.program), Downloaded)
    call.unchecked(
        f"{name} {'is fetched and run' if is_fetched else 'is not in the repository'}",
        system=True,
        gpu=not mentions("installers.without_gpu_libraries", origin),
    )
    return call.assumed_success()


def _source(call: Call) -> CommandResult:
    if not call.words:
        return QUIET
    inner, shell = call.running(call.words), call.shell
    if inner.name == "activate":
        if inner.words or "/" not in inner.program:
            return activate(call, prefix_of(call, inner.words[0].value if inner.words else ""))
        return activate(call, call.path(f"{inner.program}/../.."), "VIRTUAL_ENV")
    if isinstance(file := inner.open(inner.program), Written):
        if file.text.value == SECRET:
            return QUIET
        before = shell.arguments
        shell.arguments = (before[0], *(w.value for w in inner.words)) if inner.words else before
        shell.variables["BASH_SOURCE"] = inner.program
        result = shell.follow(file.text)
        shell.arguments = before
        shell.variables.pop("BASH_SOURCE", None)
        return result
    if is_one_of("installers.settings_files", posixpath.basename(inner.program)):
        return QUIET
    return unread_script(inner, inner.origin(inner.program))


def _eval(call: Call) -> CommandResult:
    """What a program prints is skipped: it is nearly always a tool's shell hook."""
    text = Text.join(call.words, " ")
    return QUIET if text.value.startswith(unknown()) else call.shell.follow(text)


def _wrapper(call: Call) -> CommandResult:
    arguments = call.parse(leading=True)
    takes_operand = call.name in _WITH_OPERAND
    words = arguments.operands[1 if takes_operand else 0 :]
    if folder := arguments.last("chdir"):
        call = replace(call, cwd=call.path(folder))
    if words[0].value == "-c" if words else arguments.has("s", "i"):  # flock's, and sudo's shell
        words.insert(0, Text.at("sh", call.source))
    env = call.env
    if arguments.has("ignore-environment") or (call.name == "sudo" and not arguments.has("E")):
        env = {"PIP_CONSTRAINT": "", "UV_CONSTRAINT": ""}
    env = env | dict.fromkeys(arguments.values("unset"), "") | assignments(words)
    return replace(call, env=env).run(words) if words else CommandResult()


def _su(call: Call) -> CommandResult:
    if (direct := call.parse("su", leading=True)).has("user"):
        return call.run(direct.operands)
    arguments = call.parse("su")
    if script := arguments.texts("command"):
        return _child(call, script[0], (call.name,))
    _, *words = [word for word in arguments.operands if word.value != "-"] or [Text()]
    return call.run([Text.at("sh", call.source), *words])


def _xargs(call: Call) -> CommandResult:
    arguments = call.parse(leading=True)
    name = arguments.last("arg-file")
    file = call.open(name or "-")
    stand_in = Text.at(unknown(name or "stdin"), call.source)
    text = file.text if isinstance(file, Written) else stand_in
    command = arguments.operands or [Text.at("echo", call.source)]
    inner = replace(call, stdin=NOTHING)
    if mark := arguments.last("I"):
        for line in text.lines():
            filled = (line if word.value == mark else word for word in command)
            inner.run([word.rewritten(word.value.replace(mark, line.value)) for word in filled])
        return CommandResult()
    quoted = text.matches(r"""'[^']*'|"[^"]*"|\S+""")
    words = [item[1:-1] if item.value[0] in "'\"" else item for item in quoted]
    items = text.lines() if arguments.has("d") else words
    return inner.run([*command, *items]) if items else QUIET


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("sh", "bash", "dash", "ash", "zsh"), _shell),
    **dict.fromkeys(("source", "."), _source),
    **dict.fromkeys(("sudo", "env", "time", "nice", "nohup", "exec", "timeout"), _wrapper),
    **dict.fromkeys(("stdbuf", "eatmydata", "builtin", "retry", "doas", "setsid"), _wrapper),
    **dict.fromkeys(("tini", "dumb-init", "ionice", "setpriv", *_WITH_OPERAND), _wrapper),
    **dict.fromkeys(("su", "runuser"), _su),
    "eval": _eval,
    "xargs": _xargs,
}
