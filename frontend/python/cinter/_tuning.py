"""What `tune` chooses."""

import json
import os
from dataclasses import dataclass

from . import _core


@dataclass(frozen=True)
class Tuning:
    """The precisions and plans for one model. `compile` and `load` take it as `tuning`."""

    text: str
    """Of its tuning file."""
    error: float
    """The largest relative L2 distance of an output from float32, on the samples."""
    speed_up: float
    """The time in float32 with the default plans, over the tuned time."""

    @property
    def precisions(self) -> dict[str, str]:
        return dict(json.loads(self.text)["precisions"])

    @property
    def plans(self) -> dict[str, str]:
        """By stage, where another plan than the default won."""
        return dict(json.loads(self.text).get("plans", {}))

    def save(self, path: str | os.PathLike[str]) -> None:
        _core.write_tuning(self.text, os.fspath(path))


def text_of(tuning: Tuning | str | os.PathLike[str]) -> str:
    """A model keeps this and not a path, so that its pickle stands alone."""
    return tuning.text if isinstance(tuning, Tuning) else _core.read_tuning(os.fspath(tuning))
