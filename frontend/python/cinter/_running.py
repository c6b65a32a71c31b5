"""What keeps a workspace or a state from one run to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Generic, TypeVar

from . import _core

Arrays = Mapping[str, Any]
Core = TypeVar("Core", bound="_core._Runner")


class _Runner(Generic[Core]):
    """Threads that use one at once take turns."""

    def __init__(self, core: Core) -> None:
        self._core = core

    def cancel(self) -> None:
        """As `Model.cancel`, for the runs of this object alone."""
        self._core.cancel()

    @property
    def threads(self) -> int:
        """The most that a run uses. It starts as the model's."""
        return self._core.threads()

    @threads.setter
    def threads(self, count: int) -> None:
        self._core.set_threads(count)

    @property
    def profile(self) -> list[tuple[str, float]]:
        """Each kernel with its seconds over all runs, if the model has `profile=True`."""
        return self._core.profile()


class Context(_Runner[_core.Context]):
    """A workspace of its own for running a model. `Model.context` makes one."""

    def run(self, inputs: Arrays, out: Arrays | None = None) -> dict[str, Any]:
        """As `Model.run`."""
        return self._core.run(inputs, out)

    @property
    def workspace_bytes(self) -> int:
        return self._core.workspace_bytes()


class Stream(_Runner[_core.Stream]):
    """Runs a model frame by frame. `Model.stream` makes one."""

    def run(self, frame: Arrays, out: Arrays | None = None) -> dict[str, Any]:
        """Returns the outputs that are not tied. If it raises, the state is as it was."""
        return self._core.run(frame, out)

    def reset(self) -> None:
        """Goes back to the initial state."""
        self._core.reset()

    @property
    def state(self) -> dict[str, Any]:
        """A copy of the inputs that the next frame will get. As `initial`, it resumes a stream."""
        return self._core.state()


class Streams(_Runner[_core.Streams]):
    """Many streams that advance in one call. `Model.streams` makes them."""

    def run(
        self, frames: Arrays, active: Iterable[int] | None = None, out: Arrays | None = None
    ) -> dict[str, Any]:
        """Advances the streams with the numbers in `active`, or else all. Each frame and each
        output has one more leading axis, with an entry for each of those.

        If it refuses a frame, every state is as it was, and the message names that stream.
        """
        if active is None:
            return self._core.run(frames, out)
        return self._core.run_some(frames, out, _numbers(active))

    def __len__(self) -> int:
        return self._core.size()

    def resize(self, count: int) -> None:
        """Adds streams in the initial state, or drops the last ones."""
        self._core.resize(count)

    def reset(self, stream: int | None = None) -> None:
        """Takes one stream, or all, back to the initial state."""
        self._core.reset(stream)

    def state(self, stream: int) -> dict[str, Any]:
        """As `Stream.state`. It pickles, and so can resume the stream in another process."""
        return self._core.state(stream)

    def restore(self, stream: int, state: Arrays) -> None:
        """What `state` lacks is as in the initial state."""
        self._core.restore(stream, state)

    @property
    def why_apart(self) -> str:
        """Why the last run took its streams one after another, or empty if they went together."""
        return self._core.why_apart()


def _numbers(active: Iterable[int]) -> list[int]:
    numbers = list(active.tolist() if hasattr(active, "tolist") else active)
    if numbers and isinstance(numbers[0], bool):
        raise TypeError("`active` holds the numbers of streams, and is no mask")
    return numbers
