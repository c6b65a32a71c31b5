"""Serves a model over HTTP, on a Ray cluster that lives and ends with this command."""

import argparse
import importlib.util
import json
import os
import signal
import sys
from typing import Any
from unittest import mock

import numpy as np

from .._errors import Error
from .._model import load
from . import application


def assignment(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def value_of(text: str) -> Any:
    return np.load(text) if text.endswith(".npy") else json.loads(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m cinter.serve", description=__doc__)
    add = parser.add_argument
    add("model", help="an .onnx file, or a Paddle model")
    add(
        "--tie",
        type=assignment,
        action="append",
        default=[],
        metavar="OUTPUT=INPUT",
        help="an output that becomes an input of a stream's next frame",
    )
    add(
        "--input",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a first state or a fixed input, as JSON or an .npy file",
    )
    add("--ragged", action="store_true", help="each request is a sequence of a ragged batch")
    add("--replicas", type=int, default=1)
    add("--threads", type=int, default=1, help="for each replica")
    add("--precision", default="f32")
    add("--tuning", metavar="FILE")
    add("--flush-denormals", action="store_true")
    add("--host", default="127.0.0.1")
    add("--port", type=int, default=8000)
    return parser.parse_args()


def start_cluster(cpus: int) -> None:
    import ray

    # Ray's API server asks the cloud's metadata service who it is, even with statistics off.
    # Serving has no use for that server, and Ray has no switch for it.
    with mock.patch("ray._private.node.Node.start_api_server"):
        ray.init("local", num_cpus=cpus, include_dashboard=False, object_store_memory=1 << 28)


def main() -> None:
    arguments = parse_arguments()
    if importlib.util.find_spec("ray") is None:
        sys.exit("cinter.serve needs Ray: pip install 'cinter[serve]'")
    # Despite its name, this makes the cluster's address the loopback one on Linux too.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        options = {
            name: getattr(arguments, name)
            for name in ("threads", "precision", "tuning", "flush_denormals")
        }
        model = load(arguments.model, **options)
        initial = {name: value_of(text) for name, text in arguments.input}
        app = application(
            model,
            ties=dict(arguments.tie),
            initial=initial,
            ragged=arguments.ragged,
            replicas=arguments.replicas,
            logging_config={"enable_access_log": False},
        )
    except (Error, OSError, ValueError) as error:
        sys.exit(f"cinter.serve: {error}")
    from ray import serve

    start_cluster(arguments.replicas * model.context().threads)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        serve.start(http_options={"host": arguments.host, "port": arguments.port})
        serve.run(app)
        print(f"Serving {arguments.model} at http://{arguments.host}:{arguments.port}", flush=True)
        while True:
            signal.pause()
    except KeyboardInterrupt:
        serve.shutdown()


if __name__ == "__main__":
    main()
