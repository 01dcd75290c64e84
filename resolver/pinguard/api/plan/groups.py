"""Divide a fleet into the fewest groups that one image each can serve."""

from collections.abc import Callable, Sequence
from typing import TypeVar

MAX_EXACT = 8
"""Beyond this many machines, each joins the first group that it fits, and stays there."""

T = TypeVar("T")


def fewest_groups(
    machines: Sequence[T], is_served: Callable[[tuple[T, ...]], bool]
) -> list[tuple[T, ...]]:
    """Each machine must be served by itself."""

    def place(groups: list[tuple[T, ...]], done: int, most: int) -> list[tuple[T, ...]] | None:
        if done == len(machines):
            return groups
        for number, group in enumerate(groups):
            joined = (*group, machines[done])
            trial = [*groups[:number], joined, *groups[number + 1 :]]
            if is_served(joined) and (found := place(trial, done + 1, most)):
                return found
        return place([*groups, (machines[done],)], done + 1, most) if len(groups) < most else None

    if machines and is_served(tuple(machines)):
        return [tuple(machines)]
    best = place([], 0, len(machines)) or []
    while len(best) > 2 and len(machines) <= MAX_EXACT and (fewer := place([], 0, len(best) - 1)):
        best = fewer
    return best
