"""Distributions that overwrite or uninstall each other's files. No installer notices either."""

import base64
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations

from pinguard.facts.table import LISTING, MODULE_CODE, MODULE_PATHS, TEXT, TYPE_NAMES
from pinguard.model.distribution import Distribution
from pinguard.model.elf import GONE
from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.module import AttributeUse, ModuleCode
from pinguard.model.patterns import matches
from pinguard.model.sonames import gpu_vendor
from pinguard.verdict.environment import Environment, StepChange
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.layout import import_path, is_vendored
from pinguard.verdict.loading.package_rules import read_values

_STRAY = {"test", "tests", "testing", "example", "examples", "benchmarks", "doc", "docs", "scripts"}
_STRAY |= {"setup.py", "conftest.py", "build_backend.py", "build", ".."}
"""Top-level names that wheels ship by accident, and that nothing imports."""


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    # Those that came with the target are there before any step.
    latest = {change.distribution: n for n, change in enumerate(environment.changes)}
    removed = (change.distribution for change in environment.changes if change.removes)
    every = [*environment.distributions.values(), *removed]
    for first, second, paths in _overlaps(dict.fromkeys(every), environment, facts):
        first, second = sorted((first, second), key=lambda each: latest.get(each, -1))
        before, after = (
            environment.changes[latest[d]] if d in latest else None for d in (first, second)
        )
        if (before and before.removes) or (environment.changes and not after):
            continue
        if after and after.removes:
            yield from _uninstalled(first, after, paths, environment, facts)
        elif {first.name, second.name} <= environment.distributions.keys():
            ordered = bool(after) and not (before and after and before.step is after.step)
            found = _overwritten(first, second, paths, ordered, environment, facts)
            yield from (replace(f, source=after.step.source) if after else f for f in found)
    for subject in () if environment.changes else environment.checked:
        yield from _emptied(subject, facts)


def _code(distribution: Distribution, facts: Facts) -> list[str]:
    listing = None if distribution.unread else facts.get(MODULE_PATHS, distribution)
    paths = map(import_path, listing if isinstance(listing, tuple) else ())
    return [path for path in paths if path.endswith((".py", ".so"))]


def _overlaps(
    distributions: Iterable[Distribution], environment: Environment, facts: Facts
) -> Iterator[tuple[Distribution, Distribution, list[str]]]:
    site = environment.target.python.site_packages[:1]
    owners: dict[tuple[str, str], list[Distribution]] = defaultdict(list)
    for each in distributions:
        folder = each.location or "".join(site)
        for path in _code(each, facts):
            owners[folder, path].append(each)
    shared: dict[tuple[Distribution, Distribution], list[str]] = defaultdict(list)
    for (_, path), several in owners.items():
        if len(several) > 1 and path.partition("/")[0] not in _STRAY:
            # The parts of a namespace package may each bring its `__init__.py`.
            for pair in () if _is_init(path) else combinations(several, 2):
                shared[pair].append(path)
    for (one, other), paths in shared.items():
        if one.name != other.name:
            yield one, other, sorted(paths, key=lambda path: (not _is_extension(path), path))


def _is_init(path: str) -> bool:
    return path.endswith("__init__.py")


def _is_extension(path: str) -> bool:
    return not path.endswith(".py") and not is_vendored(path)


def _some(paths: list[str]) -> str:
    return paths[0] + (f" and {len(paths) - 1} more" if paths[1:] else "")


def _reinstall(distribution: Distribution) -> str:
    return f"pip install --force-reinstall --no-deps {distribution.name}=={distribution.version}"


def _uninstalled(
    left: Distribution,
    removal: StepChange,
    paths: list[str],
    environment: Environment,
    facts: Facts,
) -> Iterator[Finding]:
    gone, top = removal.distribution, paths[0].partition("/")[0]
    later = environment.changes[environment.changes.index(removal) :]
    written = [change.distribution for change in later if not change.removes]
    lost = set(_code(gone, facts)).intersection(_code(left, facts))
    lost.difference_update(path for each in written for path in _code(each, facts))
    paths = [path for path in paths if path in lost]
    if paths and not any(each.unread for each in written if each.name == gone.name):
        vital = top in lost or f"{top}/__init__.py" in lost
        yield Finding(
            Kind.FILE_CONFLICT,
            Verdict.FAIL if vital and left.name in environment.subjects else Verdict.WARN,
            left.name,
            left.version,
            f"uninstalling {gone.name} {gone.version} deletes its {_some(paths)}",
            file=paths[0],
            missing=(top.partition(".")[0],),
            detail="both wheels have these files, and it still counts as installed",
            hint=f"after that step: {_reinstall(left)}",
            summary=f"loses its files when {gone.name} is uninstalled",
            source=removal.step.source,
        )


def _emptied(subject: Distribution, facts: Facts) -> Iterator[Finding]:
    """An installed package whose RECORD is left, without its extensions or its `__init__.py`."""
    paths = list(filter(_is_extension, subject.libraries))
    if not paths or any(subject.libraries[path] != GONE for path in paths):
        return
    top = paths[0].partition("/")[0]
    init = f"{top}/__init__.py"
    if init in _code(subject, facts) and not isinstance(facts.get(TEXT, subject, init), str):
        yield Finding(
            Kind.FILE_CONFLICT,
            Verdict.FAIL,
            subject.name,
            subject.version,
            f"its RECORD lists {_some([init, *paths])}, which are gone",
            file=init,
            missing=(top,),
            detail="uninstalling another package with the same files does that",
            hint=_reinstall(subject),
            summary="is listed as installed, but its files are gone",
        )


def _overwritten(
    old: Distribution,
    new: Distribution,
    paths: list[str],
    ordered: bool,
    environment: Environment,
    facts: Facts,
) -> Iterator[Finding]:
    hashes = {each: _hashes(each, facts) for each in (old, new)}
    if all(hashes.values()):
        paths = [path for path in paths if hashes[old].get(path) != hashes[new].get(path)]
    else:  # A snapshot keeps no hashes. Python files are often equal, extensions hardly ever.
        paths = list(filter(_is_extension, paths))
    if not paths:
        return
    if not environment.changes and (last := _last_written(hashes, paths, facts)):
        old, new, ordered = (new, old, True) if last is old else (old, new, True)
    for_gpu = [d for d in (old, new) if _is_extension(paths[0]) and _uses_gpu(d, environment)]
    if not ordered and for_gpu == [new]:
        old, new = new, old
    needs = environment.dependencies
    on_purpose = old.name in needs[new.name] or (not ordered and new.name in needs[old.name])
    if for_gpu == [new] or (on_purpose and for_gpu != [old]):
        return
    target = environment.target
    has_gpu = target.cuda or target.rocm or target.hardware.gpus
    unmet = _unmet_leftover(old, new, paths[0], environment, facts) if ordered else None
    if unmet:
        detail = unmet
    elif not ordered:
        detail = "the installer decides whose are left"
    elif for_gpu == [old]:
        detail = "that is a build for the CPU, so the GPU is not used"
    else:
        detail = f"{paths[0].partition('/')[0]} is then a mixture of the two"
    subject = old if old.name in environment.subjects else new
    yield Finding(
        Kind.FILE_CONFLICT,
        Verdict.FAIL if unmet or (ordered and for_gpu == [old] and has_gpu) else Verdict.WARN,
        subject.name,
        subject.version,
        f"{new.name} {new.version} {'overwrites' if ordered else 'also has'} "
        f"{old.name}'s {_some(paths)}",
        file=paths[0],
        missing=(paths[0].partition("/")[0].partition(".")[0],),
        detail=detail,
        hint=f"install only one of them, or end with: pip uninstall -y {new.name} && "
        + _reinstall(old),
        summary=f"shares files with {(new if subject is old else old).name}",
    )


def _unmet_leftover(
    old: Distribution, new: Distribution, extension: str, environment: Environment, facts: Facts
) -> str | None:
    """A file that is left of `old` runs on import, and needs a type that `new` has elsewhere."""
    rules = (rule for rule in environment.rules.of(new.name) if rule.runs)
    applied = (r for r in rules if isinstance(read_values(r, new, environment, facts), dict))
    runs = tuple(pattern for rule in applied for pattern in rule.runs)
    if not runs or extension not in new.libraries:
        return None
    own, written = _code(old, facts), _code(new, facts)
    left = sorted(path for path in set(own) - set(written) if matches(path, runs))
    bit = 1 << environment.target.python.version.minor
    for path, code in [(path, facts.get(MODULE_CODE, old, path)) for path in left]:
        for use in code.actions if isinstance(code, ModuleCode) else ():
            if isinstance(use, AttributeUse) and use.minors & bit:
                top, _, rest = use.name.partition(".")
                types = facts.get(TYPE_NAMES, new, extension)
                flat = f"{top}.{rest.replace('.', '_')}"
                # Python code of the package could give the type its dotted name.
                in_python = f"{top}/{rest.partition('.')[0]}/__init__.py" in (*own, *written)
                is_moved = isinstance(types, tuple) and flat in types and use.name not in types
                if is_moved and not in_python:
                    return f"{path}:{use.line} is left, and needs {use.name}, which is now {flat}"
    return None


def _hashes(distribution: Distribution, facts: Facts) -> dict[str, str]:
    listing = facts.get(LISTING, distribution)
    names = listing if isinstance(listing, tuple) else ()
    record = next((n for n in names if n.endswith(".dist-info/RECORD") and n.count("/") == 1), "")
    text = facts.get(TEXT, distribution, record) if record else None
    rows = (line.rsplit(",", 2) for line in (text.splitlines() if isinstance(text, str) else ()))
    return {import_path(row[0].strip('"')): row[1] for row in rows if row[2:] and row[1]}


def _last_written(
    hashes: dict[Distribution, dict[str, str]], paths: list[str], facts: Facts
) -> Distribution | None:
    """Of two installed ones, that whose RECORD has the hash of a Python file which both list."""
    path = next((path for path in paths if path.endswith(".py")), None)
    text = facts.get(TEXT, next(iter(hashes)), path) if path else None
    if not (path and isinstance(text, str)):
        return None
    digest = base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
    return next((d for d, own in hashes.items() if own.get(path) == f"sha256={digest}"), None)


def _uses_gpu(distribution: Distribution, environment: Environment) -> bool:
    needed = (n for elf in distribution.libraries.values() for n in getattr(elf, "needed", ()))
    by_rule = any(rule.when for rule in environment.rules.of(distribution.name))
    # A build that links its toolkit statically shows it only in its name.
    by_name = re.search(r"-(gpu|cuda|cu\d|rocm)", distribution.name)
    return by_rule or bool(by_name) or any(map(gpu_vendor, needed))
