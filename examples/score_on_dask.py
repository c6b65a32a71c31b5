"""Scores a data set on a Dask cluster. The model travels to each worker once, as a pickle.

For a cluster of your own, give `Client` its scheduler's address.
"""

import cinter
import dask.array as da
import numpy as np
from dask import delayed
from dask.distributed import Client, LocalCluster
from numpy.typing import NDArray

FEATURES, HIDDEN = 32, 64
Floats = NDArray[np.float32]


def build_model(first: Floats, second: Floats) -> cinter.Model:
    builder = cinter.NetBuilder()
    x = builder.create_input("float32", ["rows", FEATURES], "x")
    scores = builder.sigmoid(builder.relu(x @ first) @ second)
    # Dask keeps the cores busy, so each run takes one.
    return builder.build({"score": scores}).compile(threads=1)


def score(block: Floats, model: cinter.Model) -> Floats:
    scores: Floats = model.run({"x": block})["score"]
    return scores


def main() -> None:
    random = np.random.default_rng(0)
    first = random.normal(0, 0.2, (FEATURES, HIDDEN)).astype(np.float32)
    second = random.normal(0, 0.1, (HIDDEN, 1)).astype(np.float32)
    rows = random.standard_normal((20_000, FEATURES), np.float32)
    model = build_model(first, second)

    # The scheduler serves HTTP even without a dashboard, so it is given a free local port.
    cluster = LocalCluster(
        n_workers=2,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, Client(cluster) as client:
        everywhere = delayed(client.scatter(model, broadcast=True))
        blocks = da.from_array(rows, chunks=(2_500, FEATURES))
        empty = np.empty((0, 1), np.float32)
        scores = blocks.map_blocks(score, everywhere, chunks=(2_500, 1), meta=empty).compute()

    expected = 1 / (1 + np.exp(-np.maximum(rows @ first, 0) @ second))
    np.testing.assert_allclose(scores, expected, atol=1e-5)
    print(f"{len(scores)} scores, with a mean of {scores.mean():.3f}, agree with NumPy")


if __name__ == "__main__":
    main()
