"""The walk over the Python files, which several checks share."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pkgutil import get_data

from pinguard.data import shipped
from pinguard.facts.table import MODULE_CODE, MODULE_PATHS, TEXT
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.python.result import ImportWalk, UnreadCode
from pinguard.verdict.python.scope import WalkScope, scope_of

_CODE = ("absence", "finder", "importer", "result", "sources", "walk")
_TABLES = ("modules", "standard-library")


@cached
def walk(environment: Environment, facts: Facts) -> ImportWalk:
    """It has read all that it needs when it returns.

    Going through the thousands of files of a large stack takes longer than the rest of a warm
    run, so the result is stored under a digest of all that it rests on.
    """
    scope = scope_of(environment)
    key = f"walk/{_digest(environment, facts, scope)}" if facts.store else ""
    if facts.store and (stored := facts.store.get(key)):
        with suppress(ValueError, TypeError, LookupError):
            return ImportWalk.from_bytes(stored)
    result, is_repeatable = _walk(environment, facts, scope)
    if facts.store and is_repeatable:
        facts.store.put(key, result.to_bytes())
    return result


def _walk(environment: Environment, facts: Facts, scope: WalkScope) -> tuple[ImportWalk, bool]:
    # A warm run needs none of these.
    from pinguard.verdict.python.finder import ModuleFinder
    from pinguard.verdict.python.importer import Importer
    from pinguard.verdict.python.sources import Sources

    finder = ModuleFinder(environment, facts, scope.unread_modules)
    sources = Sources(finder, environment.target.python.version.minor)
    mains = (finder.main_module(environment.distributions[n]) for n in scope.starts)
    importer = Importer(environment, sources, is_complete=scope.is_complete and not finder.unlisted)
    result = importer.run([*scope.imports, *filter(None, mains)])
    unlisted = (UnreadCode(each.name, "", why) for each, why in finder.unlisted.items())
    result = replace(result, unread=(*unlisted, *result.unread))
    return result, sources.is_repeatable and not finder.unlisted


def _digest(environment: Environment, facts: Facts, scope: WalkScope) -> str:
    target, every = environment.target, environment.distributions.values()
    # The key of an installed distribution is only its path.
    installed = [(each, "") for each in every if not each.artifact and not each.unread]
    listings = facts.read(MODULE_PATHS, installed)
    pth_files = [
        (distribution, path)
        for (distribution, _), paths in zip(installed, listings, strict=True)
        for path in (paths if isinstance(paths, tuple) else ())
        if path.endswith(".pth") and "/" not in path
    ]
    inputs = (
        _own_digest(),
        [(each.key, each.name, str(each.version), each.unread) for each in every],
        listings,
        facts.read(TEXT, pth_files),
        (str(target.python.version), target.python.free_threaded, target.arch, target.libc.family),
        sorted(target.python.lacks),
        scope,
    )
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()


@cache
def _own_digest() -> str:
    code = [get_data(__package__, f"{name}.py") or b"" for name in _CODE]
    tables = [shipped(f"{name}.toml") for name in _TABLES]
    digest = hashlib.sha256(b"".join([*code, *tables])).hexdigest()
    return f"{digest} {MODULE_CODE.version} {MODULE_PATHS.version}"
