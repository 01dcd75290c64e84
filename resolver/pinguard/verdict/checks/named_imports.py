"""A mistyped `--import` must not pass for a module that loads."""

from collections.abc import Iterator

from pinguard.facts.table import LISTING
from pinguard.model.finding import Finding, not_checked
from pinguard.verdict.environment import Environment
from pinguard.verdict.facts import Facts
from pinguard.verdict.loading.layout import import_path


def check(environment: Environment, facts: Facts) -> Iterator[Finding]:
    if not environment.imports:
        return
    read = (each for each in environment.distributions.values() if not each.unread)
    listings = [paths for each in read if isinstance(paths := facts.get(LISTING, each), tuple)]
    for module in environment.imports:
        starts = tuple(module.replace(".", "/") + end for end in "./")
        if not any(import_path(path).startswith(starts) for paths in listings for path in paths):
            yield not_checked(f"no package that was read has the module {module}")
