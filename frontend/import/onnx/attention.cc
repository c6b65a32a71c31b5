// The operators of transformers.
#include <cmath>

#include "frontend/import/onnx/node.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/normalization.h"
#include "hlir/ops/scan.h"
#include "hlir/ops/shape.h"
#include "hlir/ops/slicing.h"
#include "hlir/tracing/trace.h"

namespace cinter::onnx {

using namespace hlir;

namespace {

/// [batch, heads, steps, size], from that or from [batch, steps, heads * size].
Value by_head(const Value& x, const OpNode& n, const std::string& attribute) {
  if (x.rank() == 4) {
    if (n.integer(attribute, 0) != 0 && !decide_equal(x.dim(1), n.integer(attribute), true))
      fail<ShapeError>("{} is {}, but an input is {}", attribute, n.integer(attribute), x);
    return x;
  }
  require_rank(x, 3, "an input without a dim of heads");
  const int64_t heads = n.integer(attribute);
  if (heads < 1) fail<ShapeError>("{} must be positive", attribute);
  return transpose(reshape(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

/// The opposite of `by_head`, for a result that is laid out as `input` is.
Value like_input(const Value& y, const Value& input) {
  if (input.rank() == 4) return cast(y, input.dtype());
  return reshape(transpose(cast(y, input.dtype()), {0, 2, 1, 3}),
                 {y.dim(0), y.dim(2), y.dim(1) * y.dim(3)});
}

/// Gives each head of `query` the head of x that its group shares.
Value for_each_query_head(const Value& x, const Value& query) {
  if (!decide_at_most(1, x.dim(1), true) || !decide_equal(query.dim(1) % x.dim(1), 0, true))
    fail<ShapeError>("{} query heads cannot share {} heads", query.dim(1), x.dim(1));
  return repeat(x, 1, query.dim(1) / x.dim(1));
}

double default_scale(const Value& query) {
  return 1 / std::sqrt(static_cast<double>(specialise(query.dim(3))));
}

/// `scores` is [batch, heads, queries, keys]. What the mask rules out is -inf, whatever it was.
Value with_mask(const Value& scores, const Value& mask) {
  const Dim keys = scores.dim(3);
  Margins margins(mask.rank());
  if (!margins.empty() && !decide_at_most(keys, mask.dim(-1), true))
    margins.back().after = keys - mask.dim(-1);
  if (mask.dtype() == DType::boolean)
    return select(broadcast_to(pad(mask, margins, false), scores.shape()), scores, -INFINITY);
  const Value bias =
      broadcast_to(pad(cast(mask, scores.dtype()), margins, -INFINITY), scores.shape());
  return select(equal(bias, -INFINITY), -INFINITY, scores + bias);
}

/// The same for the keys that are padding, or too far from a query.
Value within_reach(Value scores, const OpNode& n) {
  const Dim queries = scores.dim(2);
  const Dim past = n.optional_input(4) ? n.input(4).dim(2) : 0;
  const Shape pairs = {queries, scores.dim(3)};
  // How far a key lies after a query. The queries are the last of the keys of a cache.
  Value ahead = iota(pairs, [&](const Indices& at) { return at[1] - at[0] - past; });
  if (n.optional_input(6)) {
    const Value lengths = unsqueeze(conform(n.input(6), {scores.dim(0)}, "the lengths"), {1, 2, 3});
    scores =
        select(iota(pairs, [](const Indices& at) { return at[1]; }) < lengths, scores, -INFINITY);
    if (!n.optional_input(4)) ahead = ahead - (lengths - size_value(queries));
  }
  const auto reach = [&](const std::string& attribute) {
    const int64_t size = n.integer(attribute, -1);
    if (size < -1) fail<ShapeError>("{} cannot be {}", attribute, size);
    return size;
  };
  const int64_t before = reach("left_window_size"), after = reach("right_window_size");
  if (before >= 0) scores = select(ahead < -before, -INFINITY, scores);
  if (n.flag("is_causal")) return select(ahead > 0, -INFINITY, scores);
  return after >= 0 ? select(ahead > after, -INFINITY, scores) : scores;
}

Values import_attention(const OpNode& n) {
  const Value query = by_head(n.input(0), n, "q_num_heads");
  const auto with_past = [&](size_t now, size_t past) {
    const Value x = by_head(n.input(now), n, "kv_num_heads");
    return n.optional_input(past) ? concat({n.input(past), x}, 2) : x;
  };
  if (static_cast<bool>(n.optional_input(4)) != static_cast<bool>(n.optional_input(5)))
    throw ShapeError("it needs both past_key and past_value, or neither");
  const Value keys = with_past(1, 4);
  const Value values = with_past(2, 5);
  // The fourth output is one of these stages.
  Values stages = {contract(query, "bhqd", for_each_query_head(keys, query), "bhkd", "bhqk") *
                   (n.has("scale") ? n.real("scale") : default_scale(query))};
  const double cap = n.real("softcap", 0);
  stages.push_back(cap > 0 ? cap * tanh(stages[0] / cap) : stages[0]);
  stages.push_back(
      within_reach(n.optional_input(3) ? with_mask(stages[1], n.input(3)) : stages[1], n));
  const DType dtype = stages[2].dtype();
  stages.push_back(
      cast(masked_softmax(cast(stages[2], n.dtype("softmax_precision", dtype)), {-1}), dtype));
  const Value y =
      contract(stages[3], "bhqk", cast(for_each_query_head(values, query), dtype), "bhkd", "bhqd");
  const int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail<UnsupportedError>("qk_matmul_output_mode = {}", shown);
  return {like_input(y, n.input(0)), keys, values, cast(stages[shown], query.dtype())};
}

/// `chunk_size` is a hint for other implementations, and does not change the result.
Values import_linear_attention(const OpNode& n) {
  const auto [gated, delta] =
      n.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                      {"gated", {true, false}},
                                                      {"delta", {false, true}},
                                                      {"linear", {false, false}}});
  if (gated != static_cast<bool>(n.optional_input(4)) ||
      delta != static_cast<bool>(n.optional_input(5)))
    throw ShapeError("its decay and beta do not fit its update rule");
  const Value query = by_head(n.input(0), n, "q_num_heads");
  const Value key = by_head(n.input(1), n, "kv_num_heads");
  const Value value = by_head(n.input(2), n, "kv_num_heads");
  const Packing packing(key.dim(2), key.dim(0), {});
  const auto as_rows = [&](const Value& x) { return packing.pack(move_axis(widen(x), 2, 0)); };
  Values rows = {as_rows(query), as_rows(key), as_rows(value)};
  if (gated) rows.push_back(exp(as_rows(by_head(n.input(4), n, "kv_num_heads"))));
  if (delta) rows.push_back(as_rows(unsqueeze(move_axis(n.input(5), 2, 1), {3})));
  const Shape shape = {key.dim(0), key.dim(1), key.dim(3), value.dim(3)};
  const Value past = n.optional_input(3) ? conform(n.input(3), shape, "the past state")
                                         : zeros(shape, query.dtype());
  const auto step = [&, gated = gated, delta = delta](const StepInputs& given) {
    const Values& in = given.inputs;
    Value state = gated ? given.states[0] * unsqueeze(in[3], {3}) : given.states[0];
    const Value news =
        delta ? in.back() * (in[2] - contract(state, "bhkv", in[1], "bhk", "bhv")) : in[2];
    state = state + unsqueeze(in[1], {3}) * unsqueeze(news, {2});
    return StepResults{{state},
                       {contract(in[0], "bhk", for_each_query_head(state, in[0]), "bhkv", "bhv")}};
  };
  const StepResults results =
      scan(packing.sequences(), {Direction::forward}, rows, {widen(past)}, step);
  const double scale = n.real("scale", 0) != 0 ? n.real("scale") : default_scale(query);
  return {like_input(move_axis(packing.unpack(results.outputs[0]), 0, 2) * scale, n.input(0)),
          cast(results.states[0], past.dtype())};
}

Value import_rotary_embedding(const OpNode& n) {
  const Value x = by_head(n.input(0), n, "num_heads");
  const int64_t given = n.integer("rotary_embedding_dim", 0);
  const Dim rotated = given != 0 ? given : x.dim(3);
  const Values parts = split_into(x, 3, {rotated, x.dim(3) - rotated});
  const auto table = [&](size_t input) {
    Value rows = widen(n.input(input));
    if (n.optional_input(3))
      rows = take(rows, checked_positions(n.input(3), rows.dim(0), false), 0);
    return unsqueeze(broadcast_to(rows, {x.dim(0), x.dim(2), rotated / 2}), {1});
  };
  // The two halves of each pair are neighbours, or half the rotated size apart.
  const int half = n.flag("interleaved") ? 4 : 3;
  Shape shape = {x.dim(0), x.dim(1), x.dim(2), rotated / 2};
  shape.insert(shape.begin() + half, 2);
  const Value pairs = reshape(widen(parts[0]), shape);
  const Value a = pick(pairs, half, 0), b = pick(pairs, half, 1);
  const Value cos = table(1), sin = table(2);
  const Value turned =
      reshape(stack({cos * a - sin * b, sin * a + cos * b}, half), parts[0].shape());
  return like_input(concat({turned, widen(parts[1])}, 3), n.input(0));
}

}  // namespace

Entries attention_operators() {
  return {
      {"Attention",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
       "right_window_size scale softcap softmax_precision",
       import_attention},
      {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule",
       import_linear_attention},
      {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", import_rotary_embedding},
  };
}

}  // namespace cinter::onnx
