"""`test`, `[` and `[[`, in a logic of three values: None is "cannot be decided"."""

import operator
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from pinguard.dockerfile.commands.patterns import compile_posix
from pinguard.dockerfile.shell.call import NOTHING, Call, CommandResult, Handler
from pinguard.dockerfile.text import is_known, known_parts

_MAX_WORDS = 100
_NUMERIC = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def _test(call: Call) -> CommandResult:
    words = call.values
    if call.name == "[":
        del words[-1:]
    return CommandResult(_evaluate(call, words) if len(words) < _MAX_WORDS else None, NOTHING)


def _evaluate(call: Call, words: Sequence[str]) -> bool | None:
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
        return bool(pattern.search(left)) if pattern else None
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


HANDLERS: dict[str, Handler] = dict.fromkeys(("test", "[", "[["), _test)
