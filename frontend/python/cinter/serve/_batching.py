"""Running the requests that have come in together. One that is bad fails alone."""

from __future__ import annotations

import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from .._errors import Error, InputError
from .._model import Model
from .._running import Arrays

Outcome = dict[str, Any] | Exception


class NoSuchStream(Error):
    """It was closed or has expired, or its replica has gone."""


class TooManyStreams(Error):
    """The replica is full."""


def _in_groups(
    keys: Sequence[Hashable], run: Callable[[list[int]], list[Outcome]]
) -> list[Outcome]:
    """Calls `run` with the numbers of the requests that have one key."""
    groups = defaultdict(list)
    for number, key in enumerate(keys):
        groups[key].append(number)
    outcomes: dict[int, Outcome] = {}
    waiting = list(groups.values())
    while waiting:
        group = waiting.pop(0)
        try:
            outcomes.update(zip(group, run(group), strict=True))
        except Error as error:
            if len(group) == 1:
                outcomes[group[0]] = error
            else:
                waiting[:0] = group[: len(group) // 2], group[len(group) // 2 :]
    return [outcomes[number] for number in range(len(keys))]


def _layout(arrays: Arrays, first_dim: int = 0) -> Hashable:
    return frozenset((name, x.dtype, x.ndim, x.shape[first_dim:]) for name, x in arrays.items())


def run_ragged(model: Model, requests: Sequence[Arrays], settings: Arrays) -> list[Outcome]:
    """Each input of a request is one sequence of a ragged batch."""

    def run(group: list[int]) -> list[Outcome]:
        batch = {name: [requests[n][name] for n in group] for name in requests[group[0]]}
        if len(group) == 1:
            return [model.run({**settings, **requests[group[0]]})]
        parts = {}
        for name, value in model.run({**settings, **batch}).items():
            if not isinstance(value, list) and value.shape[:1] != (len(group),):
                raise InputError(f'output "{name}" has no part for each sequence')
            parts[name] = value if isinstance(value, list) else np.split(value, len(group))
        return [{name: each[n] for name, each in parts.items()} for n in range(len(group))]

    return _in_groups([_layout(request, 1) for request in requests], run)


class OpenStreams:
    """One replica's streams, by their names. Any threads may use it."""

    def __init__(
        self, model: Model, ties: dict[str, str], initial: Arrays, most: int, idle_seconds: float
    ) -> None:
        self._streams = model.streams(0, ties, initial)
        self._most, self._idle_seconds = most, idle_seconds
        # A stream's number and the time of its last use, the longest unused first.
        self._open: dict[str, tuple[int, float]] = {}
        self._free: list[int] = []
        self._lock = threading.Lock()

    def open(self, prefix: str, state: Arrays) -> str:
        with self._lock:
            self._expire()
            if not self._free:
                if len(self._streams) >= self._most:
                    raise TooManyStreams(f"this replica already has {self._most} streams")
                self._free.append(len(self._streams))
                self._streams.resize(len(self._streams) + 1)
            self._streams.restore(self._free[-1], state)
            name = prefix + secrets.token_hex(16)
            self._open[name] = self._free.pop(), time.monotonic()
            return name

    def close(self, name: str) -> None:
        with self._lock:
            self._use(name)
            self._drop(name)

    def state(self, name: str) -> dict[str, Any]:
        with self._lock:
            return self._streams.state(self._use(name))

    def run(self, frames: Sequence[tuple[str, Arrays]]) -> list[Outcome]:
        """A stream that has several frames takes them in their order."""

        def run(group: list[int]) -> list[Outcome]:
            active = [self._use(frames[n][0]) for n in group]
            stacked = {
                name: np.stack([frames[n][1][name] for n in group]) for name in frames[group[0]][1]
            }
            outputs = self._streams.run(stacked, active)
            return [{name: x[n] for name, x in outputs.items()} for n in range(len(group))]

        # A frame of a stream that is already in the turn starts the next turn.
        keys, turn, seen = [], 0, set[str]()
        for name, frame in frames:
            if name in seen:
                turn, seen = turn + 1, set()
            seen.add(name)
            keys.append((turn, _layout(frame)))
        with self._lock:
            return _in_groups(keys, run)

    def _use(self, name: str) -> int:
        if name not in self._open:
            raise NoSuchStream("the stream was closed or has expired, or its replica has gone")
        number, _ = self._open.pop(name)
        self._open[name] = number, time.monotonic()
        return number

    def _drop(self, name: str) -> None:
        self._free.append(self._open.pop(name)[0])
        self._streams.reset(self._free[-1])

    def _expire(self) -> None:
        oldest = time.monotonic() - self._idle_seconds
        while self._open and self._open[name := next(iter(self._open))][1] < oldest:
            self._drop(name)
