"""What is true of single packages: data/rules.toml, and the user's entries in the same form."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from packaging.utils import NormalizedName

from pinguard.data import table
from pinguard.model.errors import PinguardError
from pinguard.model.patterns import matches
from pinguard.model.source import Source
from pinguard.model.text import suggest

PLACEHOLDER = re.compile(r"\{(\w+)\}")
_CHOICES = {
    "when": ("cuda", "rocm"),
    "elsewhere": ("warn", "other-major"),
    "severity": ("fail", "warn"),
}


@dataclass(frozen=True)
class Rule:
    """docs/configuration.md explains each key."""

    packages: tuple[str, ...]
    reason: str
    when: str = ""
    elsewhere: str = ""
    severity: str = "fail"
    unless: tuple[str, ...] = ()
    with_gpu_code: bool = False
    read_package: str = ""
    read_file: str = ""
    read_pattern: str = ""
    essential: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    opens: tuple[str, ...] = ()
    runs: tuple[str, ...] = ()
    preloads: tuple[str, ...] = ()
    preloads_nothing: bool = False
    cpu_only: bool = False
    needs_cudnn: str = ""
    needs_compiler: bool = False
    optional_for: tuple[str, ...] = ()
    hint: str = ""
    finds_wheels: bool = False
    finds_folders: tuple[str, ...] = ()
    lends_search: bool = False
    owns_symbols: tuple[str, ...] = ()
    owns_libraries: tuple[str, ...] = ()
    brings_gpu_libraries: bool = False
    compiles_against: str = ""
    unless_variables: tuple[str, ...] = ()
    checks_bounds: tuple[str, ...] = ()
    build_picks: tuple[str, ...] = ()
    picks_by: str = ""


_TYPES = {each.name.replace("_", "-"): each.type for each in fields(Rule)}


@dataclass(frozen=True)
class Rules:
    entries: tuple[Rule, ...]
    _matches: dict[str, tuple[Rule, ...]] = field(default_factory=dict, compare=False, repr=False)

    def of(self, name: NormalizedName) -> tuple[Rule, ...]:
        if name not in self._matches:
            self._matches[name] = tuple(r for r in self.entries if matches(name, r.packages))
        return self._matches[name]

    def library_owner(self, soname: str) -> Rule | None:
        owners = (rule for rule in self.entries if rule.owns_libraries)
        return next((rule for rule in owners if matches(soname, rule.owns_libraries)), None)


def load_rules(own: Iterable[tuple[Mapping[str, Any], Source]] = ()) -> Rules:
    shipped = [(entry, Source("rules.toml")) for entry in table("rules")["rules"]]
    return Rules(tuple(_parse(entry, source) for entry, source in (*shipped, *own)))


def _parse(entry: Mapping[str, Any], source: Source) -> Rule:
    values: dict[str, Any] = {}
    for key, value in entry.items():
        if key not in _TYPES:
            hint = suggest(key, _TYPES) or f"the keys are {', '.join(_TYPES)}"
            raise PinguardError(f"a rule has the unknown key `{key}`", hint=hint, source=source)
        values[key.replace("-", "_")] = _value(key, value, _TYPES[key], source)
    for key in ("packages", "reason"):
        if not values.get(key):
            raise PinguardError(f"a rule needs `{key}`", source=source)
    for key in ("packages", "unless", "optional_for"):
        values[key] = tuple(re.sub(r"[-_.]+", "-", name).lower() for name in values.get(key, ()))
    rule = Rule(**values)
    _check_placeholders(rule, source)
    return rule


def _value(key: str, value: object, expected: object, source: Source) -> object:
    if expected in (str, bool):
        if type(value) is not expected:
            wanted = "true or false" if expected is bool else "a string"
            raise PinguardError(f"`{key}` of a rule must be {wanted}", source=source)
        if key in _CHOICES and value not in _CHOICES[key]:
            raise PinguardError(f"`{key}` must be {' or '.join(_CHOICES[key])}", source=source)
        return value
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        raise PinguardError(f"`{key}` of a rule must be a list of strings", source=source)
    return tuple(items)


def _check_placeholders(rule: Rule, source: Source) -> None:
    try:
        groups = re.compile(rule.read_pattern).groupindex
    except re.error as error:
        message = f"`read-pattern` is not a regular expression: {error}"
        raise PinguardError(message, source=source) from error
    for text in (*rule.essential, *rule.opens, rule.needs_cudnn):
        if unknown := set(PLACEHOLDER.findall(text)) - set(groups):
            message = f"`read-pattern` has no group named {min(unknown)}, which `{text}` uses"
            raise PinguardError(message, source=source)
