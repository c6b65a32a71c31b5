"""A model behind HTTP, on Ray Serve. It needs `pip install cinter[serve]`."""

import pickle
from collections.abc import Mapping
from typing import Any

from .._errors import InputError
from .._model import Model
from .._running import Arrays

__all__ = ["application"]


def application(
    model: Model,
    *,
    ties: Mapping[str, str] | None = None,
    initial: Arrays | None = None,
    ragged: bool = False,
    replicas: int = 1,
    max_batch: int = 256,
    wait_seconds: float = 0.001,
    max_streams: int = 10_000,
    idle_seconds: float = 600,
    **deployment: Any,
) -> Any:
    """What `ray.serve.run` takes. Each replica compiles the model for its own CPU.

    `ties` and `initial` are those of `Model.streams`. With `ragged`, each request is a sequence,
    and those that come together run as one ragged batch. A batch waits `wait_seconds` to fill.
    A replica holds up to `max_streams`, and may drop one after `idle_seconds` without use.
    `deployment` holds further options of `ray.serve.deployment`, such as `autoscaling_config`.
    """
    # Not at the top, since the command configures Ray before it is imported.
    from ray import serve
    from ray.serve.config import RequestRouterConfig

    from ._deployment import Replica

    if min(replicas, max_batch, max_streams) < 1:
        raise InputError("replicas, max_batch and max_streams must be at least 1")
    threads = model.streams(0, ties or {}, initial).threads  # It also checks the names.
    options = {
        "name": "cinter",
        "max_ongoing_requests": 4 * max_batch,
        "ray_actor_options": {"num_cpus": threads},
        "request_router_config": RequestRouterConfig(
            request_router_class="cinter.serve._deployment:StreamRouter"
        ),
    }
    if "autoscaling_config" not in deployment:
        options["num_replicas"] = replicas
    return serve.deployment(**options | deployment)(Replica).bind(
        pickle.dumps(model),
        dict(ties or {}),
        dict(initial or {}),
        ragged,
        max_batch,
        wait_seconds,
        max_streams,
        idle_seconds,
    )
