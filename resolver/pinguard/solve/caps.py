"""Find by bisection the release of a provider that broke a package which imports it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain, islice

from packaging.utils import NormalizedName

from pinguard.model.artifact import Artifact
from pinguard.model.finding import Finding, Kind
from pinguard.model.report import Pin
from pinguard.solve.failures import is_about_provider
from pinguard.solve.movable import movable_sides
from pinguard.solve.pins import Exclusion, release_of
from pinguard.solve.restrictions import major
from pinguard.solve.solver import Solution, Solver

MAX_GUESSES = 16
"""How many releases are tried in search of one that works, before bisection can begin."""

Probe = Callable[[Pin], Solution | None]
"""Solves under one more pin. None if nothing resolves."""


def find_cap(
    failure: Finding, solution: Solution, solver: Solver, probe: Probe, *, allow_major: bool
) -> Exclusion | None:
    """A cap on the provider; or on the importer, if that needs a newer provider than it gets."""
    importer, provider = failure.package, failure.partner
    assert importer
    names = movable_sides(failure, solution)[::-1]
    if provider and provider in names:
        contemporary = _contemporary(_offered(provider, solution, solver), importer, solution)
        if contemporary and contemporary.version > release_of(solution, provider).version:
            names.reverse()
    for name in names:
        chosen = solution.installation.choices[name]
        older = [each for each in _offered(name, solution, solver) if each.version < chosen.version]
        if name == provider:
            edges = (e for e in solution.result.graph.edges[importer] if e.name == provider)
            for edge in edges:
                older = [c for c in older if edge.requirement.specifier.contains(c.version, True)]
        elif not allow_major:
            older = [each for each in older if major(each.version) == major(chosen.version)]
        first = _contemporary(older, importer if name == provider else provider, solution)
        if cap := _bisect(name, older, first, failure, solution, probe):
            return cap
    return None


def _offered(name: NormalizedName, solution: Solution, solver: Solver) -> list[Artifact]:
    """Only wheels: an sdist is not read, so it would seem to work."""
    dry_run, installation = solver.dry_run, solution.installation
    finder = next(f for f in dry_run.finders if f.step is installation.choices[name].step)
    files = (finder.best_file(name, v) for v in dry_run.offered(name, installation, allowed=True))
    return [file for file in files if file and file.is_wheel]


def _contemporary(
    files: Sequence[Artifact], other: NormalizedName | None, solution: Solution
) -> Artifact | None:
    """The newest when the other package was published. None if the index has no dates."""
    artifact = solution.installation.choices[other].artifact if other else None
    published = artifact.uploaded if artifact else None
    return next((f for f in files if published and f.uploaded and f.uploaded <= published), None)


def _bisect(
    name: NormalizedName,
    older: Sequence[Artifact],
    first: Artifact | None,
    failure: Finding,
    solution: Solution,
    probe: Probe,
) -> Exclusion | None:
    """`older` is newest first, and -1 stands for the chosen release."""
    failing = {-1: _exclusion(name, failure, solution)}

    @cache
    def works(index: int) -> bool | None:
        """None if it cannot be installed, and then neither can an older one."""
        found = probe(Pin(name, f"<={older[index].version.public}", ""))
        for each in found.result.failures if found else ():
            same_pair = (each.package, each.partner) == (failure.package, failure.partner)
            if found and same_pair and is_about_provider(each):
                failing[index] = _exclusion(name, each, found)
                return False
        return True if found else None

    def find_good(start: int) -> int | None:
        end = len(older)
        spread = (start + step for step in _spread(end - start))
        guesses = dict.fromkeys(chain([older.index(first)] if first else (), spread))
        for index in islice((index for index in guesses if start <= index < end), MAX_GUESSES):
            if result := works(index):
                return index
            if result is None:
                end = index
        return None

    cap, start = None, 0
    while (good := find_good(start)) is not None:
        bad = max(index for index in failing if index < good)
        bad += bisect_left(range(bad + 1, good), True, key=lambda i: works(i) is not False)
        cap = failing[bad]
        # Only absence is proved, and a release can pass for a stub that answers to any name.
        # So the series before it must pass too, unless that is older than the importer.
        series = older[bad + 1].version.release[:2]
        last = older.index(first) if first else len(older) - 1
        start = next((i for i in range(bad + 1, last + 1) if older[i].version.release < series), 0)
        if not start or failure.kind is Kind.ABI_MISMATCH or works(start) is not False:
            break
    return cap


def _spread(count: int) -> Iterator[int]:
    """0, 1, 3, 7, ... and the last; then ever finer, since the oldest may lack a name too."""
    yield from (2**power - 1 for power in range(count.bit_length()))
    for power in reversed(range(count.bit_length())):
        yield from range(count - 1, -1, -(2**power))


def _exclusion(name: NormalizedName, failure: Finding, solution: Solution) -> Exclusion:
    reason = importers_reason(failure, solution)
    return Exclusion(release_of(solution, name), reason, failure, and_newer=True)


def importers_reason(failure: Finding, solution: Solution) -> str:
    """The pin is on another package than the finding, so its reason names the importer."""
    assert failure.package
    return f"{release_of(solution, failure.package)} {failure.summary or failure.message}"
