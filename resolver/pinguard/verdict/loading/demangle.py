"""The qualified name inside an Itanium C++ symbol, which is all that a reader needs."""

import re

_START = re.compile(r"_Z(T[VIS])?N[rVK]*[RO]?")
_LENGTH = re.compile(r"[0-9]{1,4}")
_SPECIAL = {"TV": "vtable for ", "TI": "typeinfo for ", "TS": "typeinfo name for ", None: ""}


def demangle(symbol: str) -> str:
    """`c10::SymInt::sym_ne`, or the symbol itself where its name is not that plain."""
    start = _START.match(symbol)
    if start is None:
        return symbol
    parts, position = [], start.end()
    while length := _LENGTH.match(symbol, position):
        position = length.end() + int(length[0])
        parts.append(symbol[length.end() : position])
    following = symbol[position : position + 1]
    if not parts or following not in ("E", "B", "C", "D", "I"):
        return symbol
    tail = {"C": f"::{parts[-1]}", "D": f"::~{parts[-1]}", "I": "<...>"}.get(following, "")
    return _SPECIAL[start[1]] + "::".join(parts) + tail
