"""Work that is done once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from pinguard.model.errors import PinguardError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class _Slot(Generic[V]):
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.result: tuple[V] | PinguardError | None = None


class Once(Generic[K, V]):
    """A failure is remembered too, so that a run meets each outage once."""

    def __init__(self, keep: int | None = None) -> None:
        self._keep = keep
        self._lock = threading.Lock()
        self._slots: dict[K, _Slot[V]] = {}

    def get(self, key: K, make: Callable[[], V]) -> V:
        with self._lock:
            slot: _Slot[V] = self._slots.pop(key) if key in self._slots else _Slot()
            self._slots[key] = slot  # Last in order, as the most recently used.
            if self._keep is not None and len(self._slots) > self._keep:
                del self._slots[next(iter(self._slots))]
        with slot.lock:
            if slot.result is None:
                try:
                    slot.result = (make(),)
                except PinguardError as error:
                    slot.result = error
        if isinstance(slot.result, PinguardError):
            raise slot.result
        return slot.result[0]

    def known(self, keys: Iterable[K]) -> dict[K, V]:
        with self._lock:
            results = {key: self._slots[key].result for key in keys if key in self._slots}
        return {key: found[0] for key, found in results.items() if isinstance(found, tuple)}

    def clear(self) -> None:
        with self._lock:
            self._slots.clear()
