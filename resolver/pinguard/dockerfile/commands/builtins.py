"""The commands that change the shell itself."""

import posixpath
import re
from dataclasses import replace

from pinguard.dockerfile.effort import MAX_VALUE_SIZE
from pinguard.dockerfile.shell.call import (
    NOTHING,
    QUIET,
    UNDECIDED,
    Call,
    CommandResult,
    Handler,
    ShellJump,
)
from pinguard.dockerfile.text import Text, is_known, unknown
from pinguard.dockerfile.tree import Removed, Written

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_CONVERSION = re.compile(r"%[-0-9.]*[a-z]")


def assignments(words: list[Text]) -> dict[str, str]:
    """The NAME=VALUE words at the start, which it takes off the list."""
    found = {}
    while words and (assignment := _ASSIGNMENT.fullmatch(words[0].value)):
        found[assignment[1]] = assignment[2]
        del words[0]
    return found


def _leave(call: Call) -> CommandResult:
    status = call.words[0].value if call.words and call.name in ("exit", "return") else "0"
    raise ShellJump(call.name, status == "0" or not is_known(status), call.source)


def _cd(call: Call) -> CommandResult:
    shell, names = call.shell, call.parse().names
    if call.name == "popd":
        *rest, target = shell.folders or (shell.cwd,)
        shell.folders = tuple(rest)
    elif names == ["-"]:
        target = shell.variables.get("OLDPWD", shell.cwd)
    else:
        target = call.paths(names[0] if names else "~")[0]
    if call.name == "pushd":
        shell.folders += (shell.cwd,)
    shell.variables["OLDPWD"], shell.cwd = shell.cwd, target
    return QUIET


def _declare(call: Call) -> CommandResult:
    arguments = call.parse()
    for word in arguments.operands:
        call.shell.variables |= assignments([word])
        if call.name == "export" or arguments.has("x"):
            call.shell.exported.add(word.value.partition("=")[0])
    return QUIET


def _unset(call: Call) -> CommandResult:
    call.shell.variables |= dict.fromkeys(call.parse().names, "")
    call.shell.exported.update(call.parse().names)
    return QUIET


def _set(call: Call) -> CommandResult:
    values = call.values
    if "--" in values:
        call.shell.arguments = (call.shell.arguments[0], *values[values.index("--") + 1 :])
    return QUIET


def _shift(call: Call) -> CommandResult:
    count = int(call.line[-1]) if re.fullmatch("shift [0-9]", call.line) else 1
    call.shell.arguments = call.shell.arguments[:1] + call.shell.arguments[1 + count :]
    return QUIET


def _read(call: Call) -> CommandResult:
    call.shell.variables |= {name: unknown(f"{name}...") for name in call.parse().names}
    return CommandResult(None, NOTHING)


def _getopts(call: Call) -> CommandResult:
    return _read(call) if call.shell.arguments[1:] else CommandResult(False, NOTHING)


def _escapes(text: Text) -> Text:
    pieces = text.matches(r"(?s)\\.|[^\\]+|\\")
    meanings = {"\\n": "\n", "\\t": "\t", "\\\\": "\\"}
    return Text.join(p.rewritten(meanings[p.value]) if p.value in meanings else p for p in pieces)


def _echo(call: Call) -> CommandResult:
    words = list(call.words)
    flags = words.pop(0).value if words and re.fullmatch("-[neE]+", words[0].value) else ""
    # The /bin/sh of Debian and Ubuntu reads escapes without -e, and Dockerfiles count on it.
    text = _escapes(Text.join(words, " ")[:-1])
    end = Text.at("" if "n" in flags else "\n", call.source)
    return CommandResult(output=Written(text + end))


def _printf(call: Call) -> CommandResult:
    if not call.words or call.words[0].value.startswith("-v"):
        return _read(replace(call, words=call.words[:2]))
    pieces = _escapes(call.words[0]).matches(rf"{_CONVERSION.pattern}|[^%]+|%")
    slots = sum(bool(_CONVERSION.fullmatch(piece.value)) for piece in pieces)
    values, printed = iter(call.words[1:]), list[Text]()
    rounds = max(1, -(-len(call.words[1:]) // slots)) if slots else 1
    if rounds * len(call.words[0]) > MAX_VALUE_SIZE:
        return CommandResult()
    for piece in pieces * rounds:
        printed.append(next(values, Text()) if _CONVERSION.fullmatch(piece.value) else piece)
    return CommandResult(output=Written(Text.join(printed)))


def _which(call: Call) -> CommandResult:
    names = call.parse().names
    if not names:
        return UNDECIDED
    path = call.which(names[0])
    found = call.tree.files.get(path) not in (None, Removed())
    return CommandResult(found or None, call.prints(path).output)


def _command(call: Call) -> CommandResult:
    arguments = call.parse(leading=True)
    return _which(call) if arguments.has("v", "V") else call.run(arguments.operands)


def _path_part(call: Call) -> CommandResult:
    name, *rest = call.parse().names or [""]
    if call.name == "dirname":
        return call.prints(posixpath.dirname(name.rstrip("/")) or ".")
    if call.name == "basename":
        return call.prints(posixpath.basename(name.rstrip("/")).removesuffix("".join(rest)))
    return call.prints(call.tree.link_chain(call.path(name))[-1])


def _identity(call: Call) -> CommandResult:
    if call.image.user == "root" and call.line in ("id -u", "whoami"):
        return call.prints("0" if call.name == "id" else "root")
    return UNDECIDED


def _uname(call: Call) -> CommandResult:
    flags = "".join(word.value for word in call.words)
    if call.name == "arch" or flags in ("-m", "-p", "-i", "--machine"):
        return call.prints(call.shell.machine)
    return call.prints("Linux") if flags in ("", "-s") else CommandResult()


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("exit", "return", "break", "continue"), _leave),
    **dict.fromkeys(("cd", "pushd", "popd"), _cd),
    **dict.fromkeys(("export", "local", "readonly", "declare", "typeset"), _declare),
    **dict.fromkeys(("read", "mapfile", "readarray"), _read),
    **dict.fromkeys(("which", "type"), _which),
    **dict.fromkeys(("dirname", "basename", "realpath", "readlink"), _path_part),
    **dict.fromkeys(("uname", "arch"), _uname),
    **dict.fromkeys(("true", ":"), lambda call: QUIET),
    **dict.fromkeys(("id", "whoami"), _identity),
    "false": lambda call: CommandResult(False, NOTHING),
    "pwd": lambda call: call.prints(call.cwd),
    "command": _command,
    "echo": _echo,
    "getopts": _getopts,
    "printf": _printf,
    "set": _set,
    "shift": _shift,
    "unset": _unset,
}
