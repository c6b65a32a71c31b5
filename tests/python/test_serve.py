"""The Ray Serve deployment, through its command and HTTP on this machine."""

import io
import json
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import cinter
import numpy as np
import pytest
from cinter.serve._batching import NoSuchStream, OpenStreams, TooManyStreams, run_ragged
from graphs import normal
from support import assert_close, recurrent_model, recurrent_step, run

TIES = {"h_next": "h"}


class Client:
    def __init__(self, port):
        self.address = f"http://127.0.0.1:{port}"
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(self, method, path, body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        request = urllib.request.Request(self.address + path, body, headers, method=method)
        try:
            with self.opener.open(request, timeout=120) as reply:
                return reply.status, reply.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def call(self, method, path, arrays=None, stream="", status=200):
        body = arrays and json.dumps({name: np.asarray(x).tolist() for name, x in arrays.items()})
        got, reply = self.send(method, path, body and body.encode(), x_session_id=stream)
        assert got == status, reply
        return json.loads(reply or "{}")

    def open(self, state=None):
        return self.call("POST", "/streams", state, status=201)["stream"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    pytest.importorskip("ray.serve")
    folder = tmp_path_factory.mktemp("serve")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    words = [
        sys.executable,
        "-m",
        "cinter.serve",
        recurrent_model(folder / "model.onnx"),
        "--ragged",
    ]
    words += ["--tie", "h_next=h", "--replicas", "2", "--port", str(port)]
    with open(folder / "log", "w") as log:
        server = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=log, text=True)
    try:
        assert any(line.startswith("Serving") for line in server.stdout), (
            folder / "log"
        ).read_text()
        yield Client(port)
    finally:
        server.send_signal(signal.SIGTERM)
        server.communicate(timeout=120)
    assert server.returncode == 0


def test_interleaved_streams_on_two_replicas(client, recurrent):
    names, frames = [client.open() for _ in range(12)], normal(12, 15, 1, 8)
    assert len({name.split(".")[0] for name in names}) == 2

    def talk(n):
        name, heard = names[n], []
        for step, frame in enumerate(frames[n]):
            if step == n:  # A bad frame, and then a move to another stream.
                client.call("POST", "/stream", {"x": frame[:, :5]}, name, status=400)
                state = client.call("GET", "/stream", stream=name)
                client.call("DELETE", "/stream", stream=name, status=204)
                name = client.open(state)
            heard.append(client.call("POST", "/stream", {"x": frame}, name)["y"])
        return heard

    model = cinter.load(recurrent)
    with ThreadPoolExecutor(12) as pool:
        for heard, own in zip(pool.map(talk, range(12)), frames, strict=True):
            direct = model.stream(TIES)
            assert_close(np.array(heard), [direct.run({"x": x})["y"] for x in own])
    assert "closed" in client.call("POST", "/stream", {"x": frames[0, 0]}, names[0], 404)["error"]


def test_requests_of_many_lengths(client):
    requests = [{"x": normal(n + 1, 8), "h": normal(n + 1, 8)} for n in range(20)]
    with ThreadPoolExecutor(10) as pool:
        replies = pool.map(lambda request: client.call("POST", "/run", request), requests)
    for request, reply in zip(requests, replies, strict=True):
        assert_close(np.array(reply["h_next"]), recurrent_step(**request))
    np.savez(body := io.BytesIO(), **requests[3])
    _, reply = client.send("POST", "/run", body.getvalue(), content_type="application/x-npz")
    assert_close(np.load(io.BytesIO(reply))["h_next"], recurrent_step(**requests[3]))
    assert client.call("GET", "/model")["ties"] == TIES


def test_bad_requests_name_their_cause(client):
    for body, text in [
        (b"{", "no application/json"),
        (b"[]", "must be an object"),
        (b'{"z": 1}', "unknown input"),
        (b'{"x": [[1], [2, 3]]}', "input"),
        (b'{"x": null}', "not float32"),
        (b"{}", "is missing"),
    ]:
        status, reply = client.send("POST", "/run", body)
        assert status == 400 and text in json.loads(reply)["error"]
    assert client.send("POST", "/run", b"PK\3\4", content_type="application/x-npz")[0] == 400
    assert "header" in client.call("POST", "/stream", status=400)["error"]
    client.call("GET", "/stream", stream="gone.123", status=404)
    client.call("GET", "/other", status=404)


def test_the_command_refuses_a_wrong_tie(recurrent):
    pytest.importorskip("ray.serve")
    words = [sys.executable, "-m", "cinter.serve", recurrent, "--tie", "next=h"]
    assert 'unknown output "next"' in run(*words, status=1).stderr


def test_requests_become_one_ragged_batch_and_a_bad_one_fails_alone():
    b, table = cinter.NetBuilder(), normal(5, 12)
    rows = b.gather(b.constant(table), b.create_input("int64", ["rows"], "ids"))
    hidden = b.gru(rows, b.constant(normal(4, 12)))
    model = b.build({"y": hidden, "last": b.sequence_pool(hidden, "LAST")}).compile()
    requests = [{"ids": np.array(ids)} for ids in ([1, 2, 3], [4], [0, 9], [2, 2], [3, 1, 0, 4])]
    outcomes = run_ragged(model, requests, {})
    assert "9" in str(outcomes.pop(2))
    for request, outcome in zip(requests[:2] + requests[3:], outcomes, strict=True):
        for name, expected in model.run(request).items():
            assert_close(outcome[name], expected)


def test_frames_keep_their_order_and_idle_streams_make_room(recurrent):
    model, x = cinter.load(recurrent), normal(3, 1, 8)
    streams = OpenStreams(model, TIES, {}, most=2, idle_seconds=1000)
    a, b = streams.open("", {}), streams.open("", {})
    frames = [(a, {"x": x[0]}), ("gone", {"x": x[0]}), (a, {"x": x[1]}), (b, {"x": x[2]})]
    assert isinstance(streams.run(frames)[1], NoSuchStream)
    assert_close(streams.state(a)["h"], recurrent_step(x[1], recurrent_step(x[0], 0)))
    assert_close(streams.state(b)["h"], recurrent_step(x[2], 0))
    with pytest.raises(TooManyStreams):
        streams.open("", {})
    hasty = OpenStreams(model, TIES, {}, most=1, idle_seconds=-1)
    first, second = hasty.open("", {"h": x[0]}), hasty.open("", {})
    assert not hasty.state(second)["h"].any()
    with pytest.raises(NoSuchStream):
        hasty.state(first)
