"""Values that many threads need and one computes."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from irforge.base.errors import IrforgeError

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Once(Generic[K, V]):
    """Computes each value once. `keep_errors` remembers an expected failure too, so that no other task repeats it."""

    def __init__(self, *, keep_errors: bool = False) -> None:
        self._keep_errors = keep_errors
        self._values: dict[K, V] = {}
        self._errors: dict[K, IrforgeError] = {}
        self._locks: dict[K, threading.Lock] = {}

    def get(self, key: K, compute: Callable[[], V]) -> V:
        with self._locks.setdefault(key, threading.Lock()):
            if key in self._errors:
                raise self._errors[key]
            try:
                return self._values[key]
            except KeyError:
                pass
            try:
                value = self._values[key] = compute()
            except IrforgeError as error:
                if self._keep_errors:
                    self._errors[key] = error
                raise
            return value

    def forget(self, key: K) -> None:
        self._values.pop(key, None)

    def values(self) -> list[V]:
        return list(self._values.values())
