"""The operators of classical text pipelines, against ONNX Runtime."""

import itertools

import cinter
import pytest
from graphs import RANDOM, agree, normal, parse


def vectorizer(pool, counts, columns, more=""):
    return parse(f"""(int32[rows, n] x) => (float[] y) {{
        y = TfIdfVectorizer<pool_int64s = {pool}, ngram_counts = {counts},
          ngram_indexes = {columns},
          min_gram_length = 1, max_gram_length = 3, {more}>(x) }}""")


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
@pytest.mark.parametrize("skip", [0, 2])
def test_tf_idf(mode, skip):
    grams = [
        RANDOM.permutation(list(itertools.product(range(-1, 3), repeat=n)))[: 3**n]
        for n in (1, 2, 3)
    ]
    pool = [int(token) for each in grams for token in each.ravel()]
    more = f'mode = "{mode}", max_skip_count = {skip}, weights = {normal(39).round(2).tolist()}'
    model = vectorizer(pool, [0, 3, 21], RANDOM.permutation(39).tolist(), more)
    agree(model, *({"x": RANDOM.integers(-2, 4, shape, "int32")} for shape in [(3, 50), (1, 2)]))


def test_a_pool_with_half_an_ngram_is_refused():
    model = vectorizer([1, 2, 3, 4], [0, 1], [0, 1, 2], 'mode = "TF", max_skip_count = 0')
    with pytest.raises(cinter.InputError, match="whole n-grams"):
        cinter.load(model).run({"x": [[1]]})
