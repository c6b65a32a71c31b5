// The operators with which classical text and tabular pipelines make their features.
#include <set>

#include "frontend/import/onnx/node.h"
#include "hlir/ops/ngrams.h"

namespace cinter::onnx {
namespace {

Value import_tf_idf(const OpNode& n) {
  const Value& x = n.input(0);
  const Ints pool = n.integers("pool_int64s"), columns = n.integers("ngram_indexes");
  const int64_t skipped = n.integer("max_skip_count");
  if (!is_integer(x.dtype()) || x.rank() < 1 || x.rank() > 2)
    fail<ShapeError>("{} is no vector or matrix of tokens", x);
  if (columns.empty() || std::ranges::min(columns) < 0 || skipped < 0)
    throw ShapeError("it needs ngram_indexes, and no negative numbers");
  const Value tokens = flatten_at(x, x.rank() - 1);
  Value counts = zeros({tokens.dim(0), Index(std::ranges::max(columns)) + 1}, DType::f32);
  Ints starts = n.integers("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts[0] < 0 || !std::ranges::is_sorted(starts))
    throw ShapeError("its ngram_counts must rise within its pool");
  size_t number = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    Ngrams ngrams;
    for (int64_t at = starts[length - 1]; at < starts[length]; at += length) {
      if (at + length > starts[length] || number == columns.size() ||
          !ngrams.emplace(Ints(&pool[at], &pool[at] + length), columns[number++]).second) {
        throw ShapeError("its pool must hold whole n-grams, each once and with an index");
      }
    }
    if (!ngrams.empty() && length >= n.integer("min_gram_length") &&
        length <= n.integer("max_gram_length"))
      counts = count_ngrams(counts, tokens, ngrams, skipped);
  }
  const auto mode = n.choice<int>("mode", {{"TF", 0}, {"IDF", 1}, {"TFIDF", 2}});
  if (mode == 1) counts = minimum(counts, 1);
  if (const auto weights = n.reals("weights"); mode != 0 && !weights.empty()) {
    const int64_t count = std::ssize(columns);
    if (std::ssize(weights) != count ||
        std::ssize(std::set(columns.begin(), columns.end())) != count)
      throw ShapeError("each n-gram needs a weight and an index of its own");
    // The weights are in the order of the pool.
    counts = counts * put(zeros({counts.dim(1)}, DType::f32),
                          constant(Tensor::from({count}, weights).cast(DType::f32)),
                          constant(Tensor::from({count}, columns)), 0);
  }
  return x.rank() == 1 ? pick(counts, 0, 0) : counts;
}

Value import_array_feature_extractor(const OpNode& n) {
  const Value x = n.input(0).rank() == 1 ? unsqueeze(n.input(0), {0}) : n.input(0);
  const Value wanted = flattened(n.input(1));
  return take(x, checked_positions(wanted, x.dim(-1), false), -1);
}

}  // namespace

Entries feature_operators() {
  return {
      {"TfIdfVectorizer",
       "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
       "weights",
       import_tf_idf},
      {"ai.onnx.ml.ArrayFeatureExtractor", "", import_array_feature_extractor},
      {"ai.onnx.ml.Binarizer", "threshold",
       [](const OpNode& n) {
         return cast(n.input(0) > n.real("threshold", 0), n.input(0).dtype());
       }},
  };
}

}  // namespace cinter::onnx
