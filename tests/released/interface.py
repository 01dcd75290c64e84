"""Describe functions, classes and flags as plain data, to record them or to compare them."""

import dataclasses
import inspect
import re
from collections.abc import Mapping
from enum import Enum

_FLAG = re.compile(r"^  (?:(-\w)(?: \S+)?, )?(--[\w-]+)( \S)?", re.MULTILINE)


def path_of(thing):
    return f"{thing.__module__}:{thing.__qualname__}"


def parameters(function):
    """Such as `["inputs=()", "*", "write=True"]`."""
    signature = inspect.signature(function)
    plain = [
        each.replace(annotation=each.empty, default=_default(each.default))
        for each in signature.parameters.values()
    ]
    words = list(map(str, plain))
    kinds = [each.kind for each in plain]
    if inspect.Parameter.KEYWORD_ONLY in kinds:
        words.insert(kinds.index(inspect.Parameter.KEYWORD_ONLY), "*")
    if count := kinds.count(inspect.Parameter.POSITIONAL_ONLY):
        words.insert(count, "/")
    return words


class _Unquoted(str):
    __repr__ = str.__str__


def _default(value):
    """Without the name of an enum's class or of a function, since those may be renamed."""
    if isinstance(value, Enum):
        return _Unquoted(f".{value.name}")
    return _Unquoted("<function>") if inspect.isfunction(value) else value


def describe_class(cls):
    described = {
        "bases": [base.__name__ for base in (str, tuple, Exception) if issubclass(cls, base)]
    }
    if issubclass(cls, Enum):
        described["members"] = {name: each.value for name, each in cls.__members__.items()}
    elif fields(cls) or issubclass(cls, Exception):
        described["parameters"] = parameters(cls)
    if dataclasses.is_dataclass(cls):
        described["frozen"] = cls.__dataclass_params__.frozen
    members = own_members(cls)
    described["properties"] = [name for name, each in members.items() if not _is_method(each)]
    described["methods"] = {
        name: parameters(getattr(cls, name)) for name, each in members.items() if _is_method(each)
    }
    return {key: value for key, value in described.items() if value}


def fields(cls):
    if dataclasses.is_dataclass(cls):
        return [each.name for each in dataclasses.fields(cls)]
    return list(getattr(cls, "_fields", ()))


def own_members(cls):
    """The public methods and properties that pinguard defines on it."""
    return {
        name: member
        for owner in reversed(cls.__mro__)
        if is_ours(owner)
        for name, member in vars(owner).items()
        if not name.startswith("_") or name == "__call__"
        if name not in fields(cls) and hasattr(member, "__get__")
    }


def is_ours(cls):
    return cls.__module__.partition(".")[0] == "pinguard"


def _is_method(member):
    return inspect.isfunction(member) or isinstance(member, classmethod | staticmethod)


def classes_in(value):
    """The classes of pinguard of which a result is made."""
    found = {type(value)} if is_ours(type(value)) else set()
    if dataclasses.is_dataclass(value):
        inner = [getattr(value, name) for name in fields(type(value))]
    elif isinstance(value, Mapping):
        inner = value.values()
    else:
        inner = value if isinstance(value, tuple | list | frozenset) else ()
    return found.union(*map(classes_in, inner))


def flags(help_text):
    """Each spelling in the text of `--help`, with a `=` if it takes a value."""
    return [
        name + ("=" if value else "")
        for short, long, value in _FLAG.findall(help_text)
        for name in (short, long)
        if name
    ]
