#include "hlir/ops/attention.h"

#include <cmath>

#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/normalization.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/slicing.h"

namespace cinter::hlir {
namespace {

/// Gives each head of `query` the head of x that its group shares.
Value for_each_query_head(const Value& x, const Value& query) {
  if (!decide_at_most(1, x.dim(1)) || !decide_equal(query.dim(1) % x.dim(1), 0))
    fail<ShapeError>("{} query heads cannot share {} heads", query.dim(1), x.dim(1));
  return repeat(x, 1, query.dim(1) / x.dim(1));
}

double scale_for(const Value& query, std::optional<double> given) {
  return given ? *given : 1 / std::sqrt(static_cast<double>(specialise(query.dim(3))));
}

/// `scores` is [batch, heads, queries, keys]. What the mask rules out is -inf, whatever it was.
Value with_mask(const Value& scores, const Value& mask) {
  const Dim keys = scores.dim(3);
  Margins margins(mask.rank());
  const Index missing = margins.empty() ? Index(0) : keys - mask.dim(-1);
  if (lang::is_computed(missing)) {
    margins.back().after = max(missing, 0);
  } else if (!decide_at_most(missing, 0)) {
    margins.back().after = missing;
  }
  if (mask.dtype() == DType::boolean)
    return select(broadcast_to(pad(mask, margins, false), scores.shape()), scores, -INFINITY);
  const Value bias =
      broadcast_to(pad(cast(mask, scores.dtype()), margins, -INFINITY), scores.shape());
  return select(equal(bias, -INFINITY), -INFINITY, scores + bias);
}

/// The same for the keys that are padding, or too far from a query.
Value within_reach(Value scores, const Value& lengths, const Attention& how) {
  const Shape pairs = {scores.dim(2), scores.dim(3)};
  Value ahead =
      iota(pairs, [&](const Indices& at) { return at[1] - at[0] - how.past.value_or(0); });
  if (lengths) {
    const Value ends = unsqueeze(conform(lengths, {scores.dim(0)}, "the lengths"), {1, 2, 3});
    scores = select(iota(pairs, [](const Indices& at) { return at[1]; }) < ends, scores, -INFINITY);
    if (!how.past) ahead = ahead - (ends - size_value(pairs[0]));
  }
  if (how.before) scores = select(ahead < -*how.before, -INFINITY, scores);
  return how.after ? select(ahead > *how.after, -INFINITY, scores) : scores;
}

Value weights_of(const Value& scores, const Value& sinks) {
  if (!sinks) return masked_softmax(scores, {-1});
  const Value sink =
      unsqueeze(cast(conform(sinks, {scores.dim(1)}, "the sinks"), scores.dtype()), {1, 2});
  const Value largest = maximum(reduce(Combine::max, scores, {-1}, true), sink);
  const Value powers = exp(scores - largest);
  return powers * (1 / (reduce(Combine::sum, powers, {-1}, true) + exp(sink - largest)));
}

}  // namespace

Value split_heads(const Value& x, const Dim& heads) {
  require_rank(x, 3, "an input without a dim of heads");
  if (!decide_at_most(1, heads) || !decide_equal(x.dim(2) % heads, 0))
    fail<ShapeError>("{} does not divide into {} heads", x, heads);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Value join_heads(const Value& x) {
  return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Attended attention(const Value& query, const Value& keys, const Value& values, const Value& mask,
                   const Value& lengths, const Attention& how) {
  const Value products = contract(query, "bhqd", for_each_query_head(keys, query), "bhkd", "bhqk");
  const Value scaled = products * scale_for(query, how.scale);
  const Value capped = how.softcap > 0 ? how.softcap * tanh(scaled / how.softcap) : scaled;
  const Value masked = within_reach(mask ? with_mask(capped, mask) : capped, lengths, how);
  const DType dtype = masked.dtype();
  const Value scores = how.change_scores(cast(masked, how.softmax_dtype.value_or(dtype)));
  const Value weights = cast(how.change_weights(weights_of(scores, how.sinks)), dtype);
  return {
      contract(weights, "bhqk", cast(for_each_query_head(values, query), dtype), "bhkd", "bhqd"),
      {scaled, capped, masked, weights}};
}

Value continue_cache(const Value& past, const Value& news, const Value& starts,
                     const Dim& capacity) {
  const Value start = unsqueeze(starts, {1, 2, 3});
  const auto steps = [](const Value& x) { return iota({x.dim(2), 1}); };
  Value cache = zeros({news.dim(0), news.dim(1), capacity, news.dim(3)}, news.dtype());
  // The unused steps may hold NaN, which a weight of 0 would not hide.
  if (past.dim(2) != 0)
    cache = overwrite(cache, select(steps(past) < start, past, 0), std::identity());
  if (news.dim(2) == 0) return cache;
  const IndexMap where(news.shape(), [](Indices at) {
    at[2] = lookup(0);
    return at;
  });
  return scatter(cache, news, {broadcast_to(start + steps(news), news.shape())},
                 {where, std::nullopt, true});
}

StepResults linear_attention(const Value& query, const Value& key, const Value& value,
                             const Value& state, const Value& decay, const Value& beta,
                             std::optional<double> scale) {
  const Packing packing(key.dim(2), key.dim(0), {});
  const auto as_rows = [&](const Value& x) { return packing.pack(move_axis(widen(x), 2, 0)); };
  Values rows = {as_rows(query), as_rows(key), as_rows(value)};
  if (decay) rows.push_back(exp(as_rows(decay)));
  if (beta) rows.push_back(as_rows(beta));
  const Shape shape = {key.dim(0), key.dim(1), key.dim(3), value.dim(3)};
  const Value past = state ? conform(state, shape, "the past state") : zeros(shape, query.dtype());
  const auto step = [&](const StepInputs& given) {
    const Values& in = given.inputs;
    Value next = decay ? given.states[0] * unsqueeze(in[3], {3}) : given.states[0];
    const Value news =
        beta ? in.back() * (in[2] - contract(next, "bhkv", in[1], "bhk", "bhv")) : in[2];
    next = next + unsqueeze(in[1], {3}) * unsqueeze(news, {2});
    return StepResults{{next},
                       {contract(in[0], "bhk", for_each_query_head(next, in[0]), "bhkv", "bhv")}};
  };
  const auto [last, outputs] =
      scan(packing.sequences(), {Direction::forward}, rows, {widen(past)}, step);
  return {{cast(last[0], past.dtype())},
          {move_axis(packing.unpack(outputs[0]), 0, 2) * scale_for(query, scale)}};
}

Value rotary_embedding(const Value& x, const Value& cos, const Value& sin, const Dim& rotated,
                       bool interleaved) {
  const Values parts = split_into(x, 3, {rotated, x.dim(3) - rotated});
  const int half = interleaved ? 4 : 3;
  Shape shape = {x.dim(0), x.dim(1), x.dim(2), rotated / 2};
  shape.insert(shape.begin() + half, 2);
  const Value pairs = reshape(widen(parts[0]), shape);
  const auto for_each_head = [&](const Value& table) {
    return unsqueeze(broadcast_to(widen(table), {x.dim(0), x.dim(2), rotated / 2}), {1});
  };
  const Value a = pick(pairs, half, 0), b = pick(pairs, half, 1);
  const Value c = for_each_head(cos), s = for_each_head(sin);
  const Value turned = reshape(stack({c * a - s * b, s * a + c * b}, half), parts[0].shape());
  return concat({turned, widen(parts[1])}, 3);
}

}  // namespace cinter::hlir
