"""What a described target says about itself: its sources, its doubts and its notes."""

from collections.abc import Mapping
from dataclasses import replace

from pinguard.model.target import Provenance, Target, UnknownLibraries


class UncoveredError(Exception):
    """The tables say nothing about a release. The text says which, in a user's words."""


def record(target: Target, fact: str, value: object, origin: str) -> Target:
    others = tuple(entry for entry in target.provenance if entry.fact != fact)
    return replace(target, provenance=(*others, Provenance(fact, str(value), origin)))


def add_unknown_libraries(target: Target, doubt: UnknownLibraries) -> Target:
    return replace(target, doubts=tuple(dict.fromkeys((*target.doubts, doubt))))


def add_note(target: Target, note: str) -> Target:
    return replace(target, notes=tuple(dict.fromkeys((*target.notes, note))))


def set_env(target: Target, env: Mapping[str, str]) -> Target:
    return replace(target, env={**target.env, **env})


def doubt_unlisted(target: Target) -> Target:
    """For an image that holds more than the catalogue lists."""
    reason = "the catalogue lists only some of this image's ordinary libraries"
    return add_unknown_libraries(target, UnknownLibraries(reason))
