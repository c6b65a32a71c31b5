// The operators of transformers.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// [batch, heads, steps, size], from that or from [batch, steps, heads * size].
Value by_head(const Value& x, const OpNode& n, const std::string& attribute) {
  if (x.rank() == 4) {
    if (n.integer(attribute, 0) != 0 && !decide_equal(x.dim(1), n.integer(attribute)))
      fail<ShapeError>("{} is {}, but an input is {}", attribute, n.integer(attribute), x);
    return x;
  }
  require_rank(x, 3, "an input without a dim of heads");
  const int64_t heads = n.integer(attribute);
  if (heads < 1) fail<ShapeError>("{} must be positive", attribute);
  return split_heads(x, heads);
}

/// The opposite of `by_head`, for a result that is laid out as `input` is.
Value like_input(const Value& y, const Value& input) {
  if (input.rank() == 4) return cast(y, input.dtype());
  return join_heads(cast(y, input.dtype()));
}

std::optional<int64_t> reach(const OpNode& n, const std::string& attribute) {
  const int64_t size = n.integer(attribute, -1);
  if (size < -1) fail<ShapeError>("{} cannot be {}", attribute, size);
  return size >= 0 ? std::optional(size) : std::nullopt;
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
  Attention how{.softcap = n.real("softcap", 0),
                .before = reach(n, "left_window_size"),
                .after = reach(n, "right_window_size")};
  if (n.has("scale")) how.scale = n.real("scale");
  if (n.flag("is_causal")) how.after = 0;
  if (n.optional_input(4)) how.past = n.input(4).dim(2);
  if (n.has("softmax_precision")) how.softmax_dtype = n.dtype("softmax_precision", DType::f32);
  const auto [y, scores] =
      attention(query, keys, values, n.optional_input(3), n.optional_input(6), how);
  const int64_t shown = n.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown > 3) fail<UnsupportedError>("qk_matmul_output_mode = {}", shown);
  return {like_input(y, n.input(0)), keys, values, cast(scores[shown], query.dtype())};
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
  const auto [states, outputs] =
      linear_attention(query, key, value, n.optional_input(3),
                       gated ? by_head(n.input(4), n, "kv_num_heads") : Value(),
                       delta ? unsqueeze(move_axis(n.input(5), 2, 1), {3}) : Value(),
                       n.real("scale", 0) != 0 ? std::optional(n.real("scale")) : std::nullopt);
  return {like_input(outputs[0], n.input(0)), states[0]};
}

Value import_rotary_embedding(const OpNode& n) {
  const Value x = by_head(n.input(0), n, "num_heads");
  const int64_t rotated = n.integer("rotary_embedding_dim", 0);
  const auto table = [&](const Value& all) {
    return n.optional_input(3)
               ? take(widen(all), checked_positions(n.input(3), all.dim(0), false), 0)
               : all;
  };
  const Value cos = table(n.input(1)), sin = table(n.input(2));
  return like_input(
      rotary_embedding(x, cos, sin, rotated != 0 ? rotated : x.dim(3), n.flag("interleaved")),
      n.input(0));
}

Value import_flex_attention(const OpNode& n) {
  const auto change_by = [&](const char* graph) {
    return [&n, graph](const Value& x) {
      const Values changed = n.has(graph) ? n.trace(graph, {x}) : Values{x};
      if (changed.size() != 1) fail<ShapeError>("{} must return one tensor", graph);
      return conform(changed[0], x.shape(), graph);
    };
  };
  for (const size_t k : {0, 1, 2}) require_rank(n.input(k), 4, "an input");
  Attention how{.change_scores = change_by("score_mod"), .change_weights = change_by("prob_mod")};
  if (n.has("scale")) how.scale = n.real("scale");
  if (n.has("softmax_precision")) how.softmax_dtype = n.dtype("softmax_precision", DType::f32);
  return cast(attention(n.input(0), n.input(1), n.input(2), {}, {}, how).output,
              n.input(0).dtype());
}

}  // namespace

Entries attention_operators() {
  return {
      {"Attention",
       "is_causal kv_num_heads left_window_size q_num_heads qk_matmul_output_mode "
       "right_window_size scale softcap softmax_precision",
       import_attention},
      {"ai.onnx.preview.FlexAttention", "prob_mod scale score_mod softmax_precision",
       import_flex_attention},
      {"LinearAttention", "chunk_size kv_num_heads q_num_heads scale update_rule",
       import_linear_attention},
      {"RotaryEmbedding", "interleaved num_heads rotary_embedding_dim", import_rotary_embedding},
  };
}

}  // namespace cinter::onnx
