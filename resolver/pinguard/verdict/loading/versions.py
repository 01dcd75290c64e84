"""Symbol versions and the executable stack: what glibc checks before it binds anything."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from packaging.version import Version

from pinguard.model.elf import Elf
from pinguard.model.finding import Kind, Verdict
from pinguard.model.target import Described, Target
from pinguard.verdict.loading.dlopen import Closure, Mapped
from pinguard.verdict.loading.errors import ErrorCause, LoadError
from pinguard.verdict.loading.layout import Library

_NUMBERED = re.compile(r"(.+?)_([0-9]{1,9}(?:\.[0-9]{1,9})*)")
_REFUSES_EXECUTABLE_STACK = Version("2.41")


@lru_cache(maxsize=4096)
def split_version(name: str) -> tuple[str, tuple[int, ...]]:
    """`GLIBC_2.34` is (`GLIBC`, (2, 34)). A name with no number is a family of its own."""
    match = _NUMBERED.fullmatch(name)
    return (match[1], tuple(map(int, match[2].split(".")))) if match else (name, ())


def newest_versions(names: Iterable[str]) -> list[str]:
    newest = {split_version(name)[0]: name for name in sorted(names, key=split_version)}
    return list(newest.values())


def defines(library: Library, version: str) -> bool:
    facts = library.facts
    if isinstance(facts, Elf):
        # A library with no versions at all gets only a warning from the loader.
        return not facts.version_defs or version in facts.version_defs
    if not isinstance(facts, Described):
        return True
    return version not in facts.lacks and _is_within(version, facts.newest)


@lru_cache(maxsize=4096)
def _is_within(version: str, newest: tuple[str, ...]) -> bool:
    family, number = split_version(version)
    return number <= dict(map(split_version, newest)).get(family, number)


class VersionCheck:
    def __init__(self) -> None:
        self._lacking: dict[tuple[Library, str, Library], list[str]] = {}
        self._asked: dict[Library, dict[str, list[str]]] = {}

    def asked(self, library: Library) -> dict[str, list[str]]:
        """The versions without which it does not load, for each NEEDED name."""
        if library not in self._asked:
            asked = self._asked[library] = dict[str, list[str]]()
            for need in library.elf.version_needs if library.elf else ():
                if not need.weak:
                    asked.setdefault(need.library, []).append(need.name)
        return self._asked[library]

    def errors(self, mapped: Mapped, closure: Closure) -> Iterator[LoadError]:
        for name, versions in self.asked(mapped.library).items():
            provider = mapped.links.get(name) or closure.names.get(name)
            if provider is None:
                continue
            key = (mapped.library, name, provider.library)
            if key not in self._lacking:
                self._lacking[key] = [v for v in versions if not defines(provider.library, v)]
            for version in self._lacking[key]:
                yield not_defined(Kind.MISSING_VERSION, version, mapped.library, provider.library)


def not_defined(kind: Kind, name: str, needed_by: Library, provider: Library) -> LoadError:
    partner = provider.owner.name if provider.owner and provider.owner != needed_by.owner else None
    if isinstance(provider.facts, Described) and provider.facts.or_newer:
        remark = f"the release of the image's {provider.name} is not known"
        return LoadError(
            kind, ErrorCause.UNKNOWN, Verdict.UNCHECKED, name, needed_by, remark=remark
        )
    return LoadError(kind, ErrorCause.TOO_OLD, Verdict.FAIL, name, needed_by, provider, partner)


def refuses_executable_stack(target: Target, interpreter: Closure) -> bool:
    return (
        target.libc.family == "glibc"
        and target.libc.version >= _REFUSES_EXECUTABLE_STACK
        and "glibc.rtld.execstack=2" not in target.env.get("GLIBC_TUNABLES", "")
        # A process that starts with an executable stack keeps it.
        and not any(m.library.elf and m.library.elf.executable_stack for m in interpreter.objects)
    )
