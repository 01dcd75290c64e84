"""Record a target's variables, where its facts come from, and what is assumed or unknown."""

from collections.abc import Mapping
from dataclasses import replace

from pinguard.model.source import Source
from pinguard.model.target import Provenance, Target, UnknownLibraries


def record(target: Target, fact: str, value: object, origin: str) -> Target:
    others = tuple(entry for entry in target.provenance if entry.fact != fact)
    return replace(target, provenance=(*others, Provenance(fact, str(value), origin)))


def add_unknown_libraries(
    target: Target,
    reason: str,
    source: Source | None = None,
    *,
    gpu: bool = False,
    only: str | None = None,
) -> Target:
    unknown = UnknownLibraries(reason, source, gpu, only=only)
    return replace(target, doubts=tuple(dict.fromkeys((*target.doubts, unknown))))


def add_note(target: Target, note: str) -> Target:
    return replace(target, notes=tuple(dict.fromkeys((*target.notes, note))))


def set_env(target: Target, env: Mapping[str, str]) -> Target:
    return replace(target, env={**target.env, **env})


def mark_incomplete(target: Target) -> Target:
    reason = "the catalogue lists only some of this image's ordinary libraries"
    return add_unknown_libraries(target, reason)


def outdated(through: str) -> str:
    return f"the catalogue is older than this tag: it knows this image up to {through}"
