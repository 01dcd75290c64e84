"""Markers that can be combined, negated and partly evaluated, which packaging's cannot.

Extras and the operating system are evaluated here, as every target is CPython on Linux. That
leaves mostly the Python version and the architecture for the target to evaluate.
"""

import re
from collections.abc import Collection, Iterator
from copy import copy
from dataclasses import dataclass
from functools import cache

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from pinguard.model.errors import LimitError

MAX_ALTERNATIVES = 1000

_EVERY_TARGET = {
    "implementation_name": "cpython",
    "os_name": "posix",
    "platform_python_implementation": "CPython",
    "platform_system": "Linux",
    "sys_platform": "linux",
}
_OPPOSITES = {"==": "!=", "<": ">=", "<=": ">", "in": "not in"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()} | {"===": "!="}
_OPERAND = r"""(?:"[^"]*"|'[^']*'|\w+)"""
_COMPARISON = re.compile(rf"({_OPERAND}) (not in|in|[<>=!~]+) ({_OPERAND})")
_TOKEN = re.compile(rf"{_COMPARISON.pattern}|[()]|and|or")


@dataclass(frozen=True)
class Condition:
    alternatives: frozenset[frozenset[str]]
    """True if all comparisons of any one alternative are true."""

    def __bool__(self) -> bool:
        return bool(self.alternatives)

    def __or__(self, other: "Condition") -> "Condition":
        return _simplest(self.alternatives | other.alternatives)

    def __and__(self, other: "Condition") -> "Condition":
        return _simplest({a | b for a in self.alternatives for b in other.alternatives})

    def __invert__(self) -> "Condition":
        opposite = ALWAYS
        for alternative in self.alternatives:
            opposite &= Condition(frozenset(frozenset({_negated(c)}) for c in alternative))
        return opposite

    @property
    def marker(self) -> Marker | None:
        text = " or ".join(sorted(" and ".join(sorted(each)) for each in self.alternatives))
        return Marker(text) if text else None

    def restrict(self, requirement: Requirement) -> Requirement:
        """The requirement with this condition in place of its marker."""
        restricted = copy(requirement)
        restricted.marker = self.marker
        return restricted


def _all_of(*comparisons: str) -> Condition:
    return Condition(frozenset({frozenset(comparisons)}))


ALWAYS = _all_of()
NEVER = Condition(frozenset())


def condition(
    marker: Marker | str | None, extras: Collection[str] = (), groups: Collection[str] = ()
) -> Condition:
    """`extras` and `groups` are the chosen ones, normalized."""
    return _parsed(str(marker), frozenset(extras), frozenset(groups)) if marker else ALWAYS


@cache
def _parsed(marker: str, extras: frozenset[str], groups: frozenset[str]) -> Condition:
    chosen = {"extra": extras, "extras": extras, "dependency_groups": groups}
    return _formula((token[0] for token in _TOKEN.finditer(str(Marker(marker)))), chosen)


def _formula(tokens: Iterator[str], chosen: dict[str, frozenset[str]]) -> Condition:
    done, current = NEVER, ALWAYS
    for token in tokens:
        if token == ")":
            break
        if token == "or":
            done, current = done | current, ALWAYS
        elif token == "(":
            current &= _formula(tokens, chosen)
        elif comparison := _COMPARISON.fullmatch(token):
            current &= _decide(comparison, chosen)
    return done | current


def _decide(comparison: re.Match[str], chosen: dict[str, frozenset[str]]) -> Condition:
    left, operator, right = comparison.groups()
    variable, value = (right, left) if left[0] in "'\"" else (left, right)
    if variable in chosen:
        is_true = (canonicalize_name(value[1:-1]) in chosen[variable]) == (operator in ("==", "in"))
    elif operator == "~=":  # It cannot be negated, so split it into >= and ==.
        series = f'"{value[1:-1].rpartition(".")[0]}.*"'
        return _all_of(f"{variable} >= {value}", f"{variable} == {series}")
    elif variable in _EVERY_TARGET:
        is_true = Marker(comparison[0]).evaluate(_EVERY_TARGET)
    else:
        return _all_of(comparison[0])
    return ALWAYS if is_true else NEVER


def _negated(comparison: str) -> str:
    return _COMPARISON.sub(lambda m: f"{m[1]} {_OPPOSITES[m[2]]} {m[3]}", comparison)


def _simplest(alternatives: Collection[frozenset[str]]) -> Condition:
    kept: list[frozenset[str]] = []
    for alternative in sorted(alternatives, key=len):
        if not any(wider <= alternative for wider in kept):
            kept.append(alternative)
            if len(kept) > MAX_ALTERNATIVES:
                raise LimitError(f"a marker has more than {MAX_ALTERNATIVES} alternatives")
    return Condition(frozenset(kept))
