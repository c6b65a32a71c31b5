"""The replica, and the router that finds a stream's."""

from __future__ import annotations

import asyncio
import itertools
import pickle
from collections.abc import Callable
from typing import Any

from ray import serve
from ray.serve.request_router import PendingRequest, RequestRouter, RunningReplica
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from .._errors import Error, InputError, UnsupportedError
from .._model import Model
from .._running import Arrays
from . import _bodies
from ._batching import NoSuchStream, OpenStreams, Outcome, TooManyStreams, run_ragged

# Ray hands this header to the router.
STREAM_HEADER = "x-session-id"
_STATUS = {InputError: 400, NoSuchStream: 404, UnsupportedError: 501, TooManyStreams: 503}


class StreamRouter(RequestRouter):  # type: ignore[misc, unused-ignore]
    """A stream's name starts with that of its replica. Hashing the name would move streams away
    from their states whenever a replica comes or goes."""

    _turns = itertools.count()

    async def choose_replicas(
        self,
        candidate_replicas: list[RunningReplica],
        pending_request: PendingRequest | None = None,
    ) -> list[list[RunningReplica]]:
        if pending_request is None or not candidate_replicas:
            return [candidate_replicas]
        pending_request.routing_context.should_backoff = True
        home = pending_request.metadata.session_id.partition(".")[0]
        if found := [x for x in candidate_replicas if x.replica_id.unique_id == home]:
            return [found]
        return [
            [candidate_replicas[next(self._turns) % len(candidate_replicas)]],
            candidate_replicas,
        ]


class Replica:
    def __init__(
        self,
        pickled_model: bytes,
        ties: dict[str, str],
        initial: Arrays,
        ragged: bool,
        max_batch: int,
        wait_seconds: float,
        max_streams: int,
        idle_seconds: float,
    ) -> None:
        self._model: Model = pickle.loads(pickled_model)
        self._dtypes = {x.name: x.dtype for x in self._model._program._all_inputs()}
        self._ties, self._initial, self._ragged = ties, initial, ragged
        self._streams = OpenStreams(self._model, ties, initial, max_streams, idle_seconds)
        self._name = serve.get_replica_context().replica_id.unique_id

        def batched(run: Callable[[list[Any]], list[Outcome]]) -> Any:
            async def together(items: list[Any]) -> list[Outcome]:
                return await asyncio.to_thread(run, items)

            return serve.batch(
                together, max_batch_size=max_batch, batch_wait_timeout_s=wait_seconds
            )

        self._run_request = batched(lambda requests: run_ragged(self._model, requests, initial))
        self._run_frame = batched(self._streams.run)

    async def __call__(self, request: Request) -> Response:
        try:
            return await self._answer(request)
        except Error as error:
            status = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 500)
            return JSONResponse({"error": str(error)}, status)

    async def _answer(self, request: Request) -> Response:
        kinds = request.headers.get("content-type", "") + request.headers.get("accept", "")
        media_type = _bodies.NPZ if _bodies.NPZ in kinds else _bodies.JSON
        stream = request.headers.get(STREAM_HEADER, "")

        async def arrays() -> Arrays:
            given = request.headers.get("content-type", "")
            return _bodies.decode(
                await request.body(),
                _bodies.NPZ if _bodies.NPZ in given else _bodies.JSON,
                self._dtypes,
            )

        outcome: Outcome
        match request.method, request.url.path.rpartition("/")[2]:
            case "GET", "model":
                inputs = [x._asdict() for x in self._model.inputs]
                return JSONResponse(
                    {"inputs": inputs, "outputs": self._model.output_names, "ties": self._ties}
                )
            case "POST", "run" if self._ragged:
                outcome = await self._run_request(await arrays())
            case "POST", "run":
                outcome = await asyncio.to_thread(
                    self._model.run, {**self._initial, **await arrays()}
                )
            case "POST", "streams":
                name = await asyncio.to_thread(self._streams.open, f"{self._name}.", await arrays())
                return JSONResponse({"stream": name}, 201)
            case _, "stream" if not stream:
                raise InputError(f"the header {STREAM_HEADER} must name a stream")
            case "POST", "stream":
                outcome = await self._run_frame((stream, await arrays()))
            case "GET", "stream":
                outcome = await asyncio.to_thread(self._streams.state, stream)
            case "DELETE", "stream":
                await asyncio.to_thread(self._streams.close, stream)
                return Response(status_code=204)
            case _:
                return JSONResponse(
                    {"error": f"there is no {request.method} {request.url.path}"}, 404
                )
        if isinstance(outcome, Exception):
            raise outcome
        return Response(_bodies.encode(outcome, media_type), media_type=media_type)
