"""The random operators of ONNX files."""

import math

import cinter
import numpy as np
import pytest
from graphs import parse

X = np.zeros((400, 500), np.float32)


def draws(nodes, x=X, runs=1, **options):
    model = cinter.load(parse(f"(float[a, b] x) => (float[] y) {{ {nodes} }}"), **options)
    results = [model.run({"x": x})["y"] for _ in range(runs)]
    return results if runs > 1 else results[0]


def distance(values, cdf):
    """Kolmogorov's, times the root of the count. It exceeds 2 once in 1,500 times."""
    ordered = np.sort(values.ravel().astype(float))
    return np.abs(cdf(ordered) - np.arange(ordered.size) / ordered.size).max() * ordered.size**0.5


def test_distributions():
    normal = draws("y = RandomNormalLike<mean = 1.0, scale = 2.0>(x)", seed=1)
    assert distance(normal, np.vectorize(lambda v: (1 + math.erf((v - 1) / 8**0.5)) / 2)) < 2
    uniform = draws("y = RandomUniform<low = -1.0, high = 3.0, shape = [300, 300]>()", seed=1)
    assert distance(uniform, lambda v: (v + 1) / 4) < 2
    chances = np.broadcast_to(np.float32([0, 0.2, 0.9, 1]), (20000, 4))
    coins = draws("y = Bernoulli(x)", chances, seed=1)
    np.testing.assert_allclose(coins.mean(0), chances[0], atol=0.01)
    logits = np.float32([[0, -np.inf, math.log(3)], [100, 100, 100]])
    classes = draws("y = Multinomial<sample_size = 20000>(x)", logits, seed=1)
    shares = [np.bincount(row) / 20000 for row in classes]
    np.testing.assert_allclose(shares, [[0.25, 0, 0.75], [1 / 3] * 3], atol=0.01)


def test_dropout_in_training_keeps_the_mean():
    y = draws("r = Mul(half, half)  y = Dropout(x, r, yes)", X + 3, seed=1)
    assert set(np.unique(y)) == {0, 4}
    assert abs(y.mean() - 3) < 0.02


def test_a_node_with_a_seed_draws_the_same_on_any_threads():
    nodes = "y = RandomNormalLike<seed = 7.0>(x)"
    first, second = draws(nodes, runs=2, threads=1)
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, draws(nodes, threads=3))
    assert (first != draws(nodes.replace("7.0", "7.5"))).mean() > 0.99


def test_other_nodes_draw_anew_and_the_models_seed_repeats_them():
    nodes = "y = RandomUniformLike(x)"
    assert (draws(nodes) != draws(nodes)).mean() > 0.99
    first, second = draws(nodes, runs=2, seed=5, threads=1)
    assert (first != second).mean() > 0.99
    np.testing.assert_array_equal([first, second], draws(nodes, runs=2, seed=5, threads=3))
    with pytest.raises(cinter.InputError, match="seed"):
        draws(nodes, seed=-1)


@pytest.mark.parametrize("trips", ["two", "computed"])
@pytest.mark.parametrize("seed", ["", "<seed = 1.0>"])
def test_nodes_and_iterations_draw_apart(trips, seed):
    y = draws(
        f"""top = ReduceMax<keepdims = 0>(x)  n = Cast<to = 7>(top)  computed = Add(n, two)
        a = Loop({trips}, yes) <body = b (int64 t, bool c) => (bool d, float[] o) {{
          d = Identity(c)  o = RandomNormalLike{seed}(x) }}>
        b = RandomNormalLike(a)  c = RandomNormalLike(a)  y = Concat<axis = 0>(a, b, c)""",
        seed=3,
    )
    np.testing.assert_allclose(np.corrcoef(y.reshape(6, -1)), np.eye(6), atol=0.02)
