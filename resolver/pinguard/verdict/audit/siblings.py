"""Wheels of one release that were built against different libraries."""

from collections import Counter
from collections.abc import Iterator
from posixpath import basename

from pinguard.model.finding import Finding, Kind, Verdict
from pinguard.model.sonames import stem, toolkit_of
from pinguard.verdict.audit.toolkit import labels
from pinguard.verdict.audit.wheel import AuditedWheel
from pinguard.verdict.facts import Facts


def check(wheel: AuditedWheel, facts: Facts) -> Iterator[Finding]:
    """Only the odd one out is reported; of two equally common sonames, the later in order."""
    for other in sorted(wheel.siblings, key=lambda each: each.platform != wheel.platform):
        theirs = {stem(name): name for name in other.outside if name not in wheel.outside}
        odd = [
            name
            for name in sorted(wheel.outside.keys() - other.outside.keys())
            if stem(name) in theirs and _is_odd(wheel, other, name, theirs[stem(name)])
        ]
        if odd:
            path = wheel.outside[odd[0]]
            is_toolkit = other.platform == wheel.platform and any(map(toolkit_of, odd))
            yield wheel.finding(
                Kind.BUILD_MISMATCH,
                wheel.severity([path]) if is_toolkit else Verdict.WARN,
                f"{basename(path)} needs {', '.join(odd)}",
                file=path,
                missing=tuple(odd),
                detail=f"{other.filename} needs {', '.join(theirs[stem(n)] for n in odd)} instead",
                hint="build every wheel of the release against the same libraries",
            )
            return


def _is_odd(wheel: AuditedWheel, other: AuditedWheel, own: str, theirs: str) -> bool:
    if toolkit_of(own):
        if labels(wheel):
            return False  # Each is held against that label, which also says which one is wrong.
    elif other.platform != wheel.platform:
        return False  # Distributions number their libraries differently.
    counts = Counter(name for each in (wheel, *wheel.siblings) for name in each.outside)
    return (-counts[own], len(own), own) > (-counts[theirs], len(theirs), theirs)
