"""The shell's own commands, and the small programs that only print a value."""

import operator
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from pinguard.dockerfile.budget import MAX_VALUE_SIZE
from pinguard.dockerfile.commands.patterns import compile_posix
from pinguard.dockerfile.shell.call import (
    NOTHING,
    QUIET,
    UNDECIDED,
    Call,
    CommandResult,
    Handler,
    ShellJump,
)
from pinguard.dockerfile.shell.expansion import ITEM_BREAK
from pinguard.dockerfile.text import Text, is_known, known_parts, unknown
from pinguard.dockerfile.tree import Removed, Written

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_CONVERSION = re.compile(r"%[-0-9.]*[a-z]")
_MAX_TEST_WORDS = 100
_NUMERIC = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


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


def _test(call: Call) -> CommandResult:
    words = call.values
    if call.name == "[":
        del words[-1:]
    is_met = _evaluate(call, words) if len(words) < _MAX_TEST_WORDS else None
    return CommandResult(is_met, NOTHING)


def _evaluate(call: Call, words: Sequence[str]) -> bool | None:
    """An expression of `test`. None if it cannot be decided."""
    for joints, decisive in (("||", "-o"), True), (("&&", "-a"), False):
        if cut := _outermost(words, joints):
            sides = {_evaluate(call, words[:cut]), _evaluate(call, words[cut + 1 :])}
            return decisive if decisive in sides else None if None in sides else not decisive
    match words:
        case [left, "=" | "==" | "!=" | "=~" as sign, right]:
            return _compared(call, left, sign, right)
        case ["!", *rest] if rest:
            return _not(_evaluate(call, rest))
        case ["(", *inner, ")"]:
            return _evaluate(call, inner)
        case [left, sign, right] if sign in _NUMERIC:
            numbers = re.fullmatch(r"(-?[0-9]{1,18}) (-?[0-9]{1,18})", f"{left} {right}")
            if numbers:
                return bool(_NUMERIC[sign](int(numbers[1]), int(numbers[2])))
            return False if is_known(left + right) and call.name != "[[" else None
        case [flag, operand]:
            return _unary(call, flag, operand)
        case [word]:
            return _is_filled(word)
    return None if words else False


def _outermost(words: Sequence[str], joints: tuple[str, str]) -> int:
    depth = 0
    for index, word in enumerate(words):
        depth += (word == "(") - (word == ")")
        if word in joints and index and not depth:
            return index
    return 0


def _not(value: bool | None) -> bool | None:
    return None if value is None else not value


def _is_filled(word: str) -> bool | None:
    return True if any(known_parts(word)) else None if word else False


def _compared(call: Call, left: str, sign: str, right: str) -> bool | None:
    if not is_known(left + right):
        return None
    if sign == "=~":
        pattern = compile_posix(right, left, extended=True)
        found = pattern.search(left) if pattern else None
        groups = ITEM_BREAK.join((found[0], *found.groups(""))) if found else ""
        call.shell.variables["BASH_REMATCH"] = groups if pattern else unknown()
        return bool(found) if pattern else None
    same = fnmatchcase(left, right) if call.name == "[[" else left == right
    return same != (sign == "!=")


def _unary(call: Call, flag: str, operand: str) -> bool | None:
    if flag in ("-n", "-z"):
        return _is_filled(operand) if flag == "-n" else _not(_is_filled(operand))
    if flag not in ("-e", "-f", "-d", "-r", "-s", "-x"):
        # `[ $EMPTY = x ]` is a syntax error, which counts as false.
        return False if flag in ("=", "==", "!=", *_NUMERIC) else None
    path = call.paths(operand)[0]
    exists = bool(operand) and call.exists(path)
    if exists and flag == "-s":
        text = call.tree.read(path)
        return None if text is None else bool(text)
    if exists and flag in ("-f", "-d") and call.tree.is_folder(path):
        return flag == "-d"
    return exists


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
    **dict.fromkeys(("test", "[", "[["), _test),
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
