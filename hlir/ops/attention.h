// The operators of transformers. Tensors are [batch, heads, steps, size]. Keys and values may have
// fewer heads than the queries, which then share them in groups.
#pragma once

#include "hlir/ops/scan.h"

namespace cinter::hlir {

/// From [batch, steps, heads * size].
Value split_heads(const Value& x, const Dim& heads);
/// The opposite.
Value join_heads(const Value& x);

struct Attention {
  /// Of the scores. By default, one over the root of the size.
  std::optional<double> scale = std::nullopt;
  /// If it is positive, a tanh keeps the scores within this.
  double softcap = 0;
  /// How far a key may lie before and after its query. Nothing after it makes attention causal.
  std::optional<int64_t> before = std::nullopt, after = std::nullopt;
  /// The keys that come before the first query. Without it, the queries are the last of `lengths`.
  std::optional<Dim> past = std::nullopt;
  std::optional<DType> softmax_dtype = std::nullopt;
  /// [heads]: the score of one more key, whose value is 0. May be absent.
  Value sinks = {};
  /// A model's own changes to what goes into the softmax, and to what comes out.
  std::function<Value(const Value&)> change_scores = std::identity(),
                                     change_weights = std::identity();
};

struct Attended {
  /// Half floats give float32.
  Value output;
  /// [batch, heads, queries, keys]: scaled, capped, masked, and after the softmax.
  Values scores;
};

/// `mask` is a boolean or a bias for the scores, and `lengths` counts the keys that are no padding.
/// Both may be absent. A query that sees no key gives zeros.
Attended attention(const Value& query, const Value& keys, const Value& values, const Value& mask,
                   const Value& lengths, const Attention& how);

/// A cache of `capacity` steps: the first `starts[b]` of each sequence of `past`, then those of
/// `news`, then zeros. `starts` is int64, and must leave room for the news.
Value continue_cache(const Value& past, const Value& news, const Value& starts,
                     const Dim& capacity);

/// A state of [batch, heads, key size, value size] takes in each step's key and value, and answers
/// its query. It first shrinks by `exp(decay)`, and with `beta` it learns by the delta rule. Those
/// and `state` may be absent. Returns the last state and the output.
StepResults linear_attention(const Value& query, const Value& key, const Value& value,
                             const Value& state, const Value& decay, const Value& beta,
                             std::optional<double> scale);

/// Turns the first `rotated` elements of each head in pairs, which are neighbours or half of that
/// apart. `cos` and `sin` broadcast to [batch, steps, rotated / 2].
Value rotary_embedding(const Value& x, const Value& cos, const Value& sin, const Dim& rotated,
                       bool interleaved);

}  // namespace cinter::hlir
