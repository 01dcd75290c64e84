"""Lazy reading without I/O: a fact that is not at hand is noted, and the caller asks again."""

from collections.abc import Mapping
from typing import TypeVar

from pinguard.model.distribution import Distribution, FactRequest, FactValue, Topic
from pinguard.model.elf import Elf, Symbols, Unread
from pinguard.model.gpu import GpuCode

_Fact = TypeVar("_Fact")


class Evidence:
    """Each method returns None for a fact that has not been fetched yet.

    Findings count only from a round that wants nothing, so a judge that meets None should go
    on and note all its other wants: they are then fetched together.
    """

    def __init__(self, answers: Mapping[FactRequest, FactValue]) -> None:
        self._answers = answers
        self.wants: set[FactRequest] = set()

    def confirmed(self, distribution: Distribution, path: str) -> Elf | Unread | None:
        return self._ask(FactRequest(distribution, path, Topic.CONFIRMED), Elf)

    def symbols(self, distribution: Distribution, path: str) -> Symbols | Unread | None:
        return self._ask(FactRequest(distribution, path, Topic.SYMBOLS), Symbols)

    def text(self, distribution: Distribution, path: str) -> str | Unread | None:
        return self._ask(FactRequest(distribution, path, Topic.TEXT), str)

    def listing(self, distribution: Distribution) -> tuple[str, ...] | Unread | None:
        return self._ask(FactRequest(distribution, "", Topic.LISTING), tuple)

    def gpu_code(
        self, distribution: Distribution, path: str, *, complete: bool
    ) -> GpuCode | Unread | None:
        topic = Topic.GPU_CODE if complete else Topic.GPU_SAMPLE
        return self._ask(FactRequest(distribution, path, topic), GpuCode)

    def _ask(self, want: FactRequest, kind: type[_Fact]) -> _Fact | Unread | None:
        answer = self._answers.get(want)
        if answer is None:
            self.wants.add(want)
            return None
        assert isinstance(answer, (kind, Unread))
        return answer
