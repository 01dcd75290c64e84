"""The walk over the Python files, which several checks share."""

import hashlib
from contextlib import suppress
from functools import cache
from pkgutil import get_data

from pinguard.data import shipped
from pinguard.facts.table import MODULE_CODE, MODULE_PATHS, TEXT
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts, cached
from pinguard.verdict.python.result import ImportWalk
from pinguard.verdict.python.scope import WalkScope, scope_of

_CODE = ("absence", "finder", "importer", "result", "sources", "starts")
_TABLES = ("modules", "standard-library")


@cached
def walk(environment: Environment, facts: Facts) -> ImportWalk:
    """From what the user asked for. It has read all that it needs when it returns."""
    return _stored(environment, facts, scope_of(environment))


def walk_project(environment: Environment, facts: Facts) -> ImportWalk:
    """From the project's own files, whose distribution has the name ''."""
    own = tuple(environment.own_code.items())
    return _stored(environment, facts, scope_of(environment)._replace(starts=(), own_code=own))


def _stored(environment: Environment, facts: Facts, scope: WalkScope) -> ImportWalk:
    """The thousands of files of a large stack take longer than all the rest of a warm run.

    So the result is stored, under a digest of all that it rests on.
    """
    key = f"walk/{_digest(environment, facts, scope)}" if facts.store else ""
    if facts.store and (stored := facts.store.get(key)):
        with suppress(ValueError, TypeError, LookupError):
            return ImportWalk.from_bytes(stored)
    from pinguard.verdict.python.starts import walk_from_starts  # A warm run needs none of it.

    result, is_repeatable = walk_from_starts(environment, facts, scope)
    if facts.store and is_repeatable:
        facts.store.put(key, result.to_bytes())
    return result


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
        scope._replace(own_code=()),
        [(path, hashlib.sha256(source).digest()) for path, source in scope.own_code],
    )
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()


@cache
def _own_digest() -> str:
    code = [get_data(__package__, f"{name}.py") or b"" for name in _CODE]
    tables = [shipped(f"{name}.toml") for name in _TABLES]
    digest = hashlib.sha256(b"".join([*code, *tables])).hexdigest()
    return f"{digest} {MODULE_CODE.version} {MODULE_PATHS.version}"
