// ONNX Runtime's operators of transformers, with the meaning that its CPU kernels give them.
#include <cmath>

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// Each is [batch, heads, steps, size].
struct Heads {
  Value query, key, value;
};

/// Refuses the inputs from `first` on, which have these names.
void refuse_inputs(const OpNode& n, size_t first, const std::vector<std::string>& names) {
  for (size_t k = first; k < n.inputs.size(); ++k) {
    if (!n.inputs[k]) continue;
    fail<UnsupportedError>("the input {}",
                           k - first < names.size() ? names[k - first] : std::to_string(k));
  }
}

/// The optimiser writes out attributes that are 0 too, so their names must be known.
void refuse_flags(const OpNode& n, const std::vector<std::string>& attributes) {
  for (const std::string& name : attributes) {
    if (n.flag(name)) fail<UnsupportedError>("{} = {}", name, n.integer(name));
  }
}

bool has_pair(const OpNode& n, size_t first, std::string_view names) {
  const bool has_first = static_cast<bool>(n.optional_input(first));
  if (has_first != static_cast<bool>(n.optional_input(first + 1)))
    fail<ShapeError>("it needs both {}, or neither", names);
  return has_first;
}

int64_t head_count(const OpNode& n, const std::string& attribute) {
  if (n.integer(attribute) < 1) fail<ShapeError>("{} must be positive", attribute);
  return n.integer(attribute);
}

std::optional<double> scale_of(const OpNode& n) {
  return n.real("scale", 0) != 0 ? std::optional(n.real("scale")) : std::nullopt;
}

/// `past`, which must be like x in all but its steps.
Value past_of(const Value& x, const Value& past) {
  require_rank(past, 4, "the past");
  return conform(past, {x.dim(0), x.dim(1), past.dim(2), x.dim(3)}, "the past");
}

/// [batch, keys], from where each sequence ends. Where it starts may follow, or else offsets for
/// other kernels, which say nothing more.
Value between_bounds(const Value& bounds, const Dim& batch, const Dim& keys) {
  const Dim count = bounds.dim(0);
  const auto distance = [&](const Dim& to) { return max(count - to, to - count); };
  if (!decide_equal(min(distance(batch), min(distance(2 * batch), distance(3 * batch + 2))), 0)) {
    fail<ShapeError>(
        "a mask of lengths needs batch, 2 * batch or 3 * batch + 2 entries, but is {} "
        "for a batch of {}",
        bounds, batch);
  }
  const auto column = [&](const Index& start) {
    return unsqueeze(cast(narrow(bounds, 0, start, batch), DType::i64), {1});
  };
  const Value is_before_end = iota({keys}) < column(0);
  if (count == batch) return is_before_end;
  const Value has_starts = equal(size_value(count), size_value(2 * batch));
  return is_before_end & (iota({keys}) >= select(has_starts, column(count - batch), 0));
}

/// Which keys each query may see, in a shape that broadcasts to `scores`.
Value unmasked(const Value& mask, const Shape& scores) {
  if (!is_integer(mask.dtype())) fail<ShapeError>("the mask must be integers, but is {}", mask);
  const Dim &batch = scores[0], &queries = scores[2], &keys = scores[3];
  switch (mask.rank()) {
    case 1: return unsqueeze(between_bounds(mask, batch, keys), {1, 2});
    case 2: return unsqueeze(broadcast_to(mask > 0, {batch, keys}), {1, 2});
    case 3: return unsqueeze(conform(mask > 0, {batch, queries, keys}, "the mask"), {1});
    default: fail<UnsupportedError>("a mask of rank {}", mask.rank());
  }
}

/// Its batch and its heads may be 1.
Value bias_for_scores(const Value& bias, const Dim& queries, const Dim& keys) {
  require_rank(bias, 4, "attention_bias");
  return widen(conform(bias, {bias.dim(0), bias.dim(1), queries, keys}, "attention_bias"));
}

/// What `Attention` and `MultiHeadAttention` share. Returns the output, all keys, all values and
/// the scores before the softmax.
Values attend(const OpNode& n, Heads x, const Values& past, const Value& mask, const Value& bias) {
  const Dim queries = x.query.dim(2), new_keys = x.key.dim(2);
  if (!past.empty()) {
    x.key = concat({past_of(x.key, past[0]), x.key}, 2);
    x.value = concat({past_of(x.value, past[1]), x.value}, 2);
  }
  const Dim keys = x.key.dim(2);
  const DType dtype = x.query.dtype();
  Value added = zeros({}, widen(x.query).dtype());
  if (mask) {
    // A finite value, so that a query whose keys are all masked still attends to them.
    added = select(unmasked(mask, {x.query.dim(0), x.query.dim(1), queries, keys}), added,
                   n.real("mask_filter_value", -10000));
  }
  if (bias) added = added + bias_for_scores(bias, queries, keys);
  const bool is_causal = n.flag("unidirectional");
  if (is_causal) {
    // The last query sees every key, also where there are more new keys than queries.
    const Value query = unsqueeze(iota({queries}), {1});
    added = select((iota({keys}) <= query + size_value(keys - new_keys)) |
                       equal(query, size_value(queries - 1)),
                   added, -INFINITY);
  }
  const auto [y, scores] =
      attention(x.query, x.key, x.value, mask || bias || is_causal ? added : Value(), {},
                {.scale = scale_of(n)});
  return {join_heads(cast(y, dtype)), x.key, x.value, cast(scores[2], dtype)};
}

Values import_attention(const OpNode& n) {
  refuse_flags(n, {"do_rotary", "past_present_share_buffer"});
  refuse_inputs(n, 6, {"past_sequence_length"});
  require_rank(n.input(0), 3, "the input");
  require_rank(n.input(1), 2, "the weights");
  Value packed = matmul(n.input(0), n.input(1));
  if (n.optional_input(2)) packed = packed + conform(n.input(2), {packed.dim(2)}, "the bias");
  const Ints sizes = n.integers("qkv_hidden_sizes");
  if (!sizes.empty() && (sizes.size() != 3 || sizes[0] != sizes[1]))
    fail<ShapeError>("qkv_hidden_sizes cannot be [{}]", join(sizes, ","));
  const Values parts = transformed(
      sizes.empty() ? split(packed, 2, 3) : split_into(packed, 2, {sizes.begin(), sizes.end()}),
      [&](const Value& part) { return split_heads(part, head_count(n, "num_heads")); });
  Values past;
  if (const Value both = n.optional_input(4)) {
    if (both.rank() != 5 || !decide_equal(both.dim(0), 2))
      fail<ShapeError>("the past must be [2, batch, heads, steps, size], but is {}", both);
    past = {pick(both, 0, 0), pick(both, 0, 1)};
  }
  const Values results =
      attend(n, {parts[0], parts[1], parts[2]}, past, n.optional_input(3), n.optional_input(5));
  if (n.outputs < 2 || (!sizes.empty() && sizes[1] != sizes[2])) return {results[0]};
  return {results[0], stack({results[1], results[2]}, 0)};
}

Heads multi_head_inputs(const OpNode& n) {
  const int64_t heads = head_count(n, "num_heads");
  const Value &query = n.input(0), bias = n.optional_input(3);
  const auto unpacked = [&](const Value& x, int64_t parts) {
    if (bias) throw UnsupportedError("a bias for packed inputs");
    if (n.optional_input(2) || (parts == 3 && n.optional_input(1)))
      fail<ShapeError>("{} is packed, but its parts are given too", x);
    const Value all = conform(x, {x.dim(0), x.dim(1), heads, parts, x.dim(4)}, "a packed input");
    return transpose(all, {3, 0, 2, 1, 4});
  };
  if (query.rank() == 5) {
    const Value all = unpacked(query, 3);
    return {pick(all, 0, 0), pick(all, 0, 1), pick(all, 0, 2)};
  }
  require_rank(query, 3, "the query");
  const Value& key = n.input(1);
  if (key.rank() == 5) {
    const Value both = unpacked(key, 2);
    return {split_heads(query, heads), pick(both, 0, 0), pick(both, 0, 1)};
  }
  const Value& value = n.input(2);
  require_rank(value, key.rank(), "the value");
  const bool has_heads = key.rank() == 4;
  if (!has_heads) require_rank(key, 3, "the key");
  const Indices sizes = {query.dim(2), query.dim(2), value.dim(-1) * (has_heads ? heads : 1)};
  const Values biases =
      bias ? split_into(conform(bias, {2 * sizes[0] + sizes[2]}, "the bias"), 0, sizes) : Values();
  const auto prepared = [&](size_t k) {
    const Value& x = n.input(k);
    // Keys and values that come by head are an earlier run's, and have their bias.
    if (x.rank() == 4) return conform(x, {x.dim(0), heads, x.dim(2), x.dim(3)}, "a key or value");
    return split_heads(bias ? x + biases[k] : x, heads);
  };
  return {prepared(0), prepared(1), prepared(2)};
}

Values import_multi_head_attention(const OpNode& n) {
  refuse_inputs(n, 8, {"past_sequence_length", "cache_indirection"});
  const Values past =
      has_pair(n, 6, "past_key and past_value") ? Values{n.input(6), n.input(7)} : Values();
  return attend(n, multi_head_inputs(n), past, n.optional_input(4), n.optional_input(5));
}

/// Turns x by the rows at `positions` of the cosines in input `table` and the sines after it.
Value rotated(const OpNode& n, const Value& x, size_t table, const Value& positions,
              bool interleaved) {
  const Value& cos = n.input(table);
  require_rank(cos, 2, "cos_cache");
  if (!decide_at_most(2 * cos.dim(1), x.dim(3)))
    fail<ShapeError>("cos_cache is {}, which is too wide for heads of {}", cos, x.dim(3));
  const Value sin = conform(n.input(table + 1), cos.shape(), "sin_cache");
  const Value rows =
      checked(positions, 0, cos.dim(0) - 1,
              fmt::format("position {{}} is outside cos_cache, which has {} rows", cos.dim(0)));
  return cast(
      rotary_embedding(x, take(cos, rows, 0), take(sin, rows, 0), 2 * cos.dim(1), interleaved),
      x.dtype());
}

Value import_rotary_embedding(const OpNode& n) {
  refuse_flags(n, {"is_packed_batching"});
  if (n.real("scale", 1) != 1) fail<UnsupportedError>("scale = {}", n.real("scale"));
  const Value &input = n.input(0), &ids = n.input(1);
  require_rank(n.input(2), 2, "cos_cache");
  const Dim turned = 2 * n.input(2).dim(1);
  Value x = input;
  if (input.rank() != 4) {
    require_rank(input, 3, "an input without a dim of heads");
    const bool counts_heads = n.flag("num_heads") || n.flag("rotary_embedding_dim");
    x = split_heads(input,
                    counts_heads ? head_count(n, "num_heads") : input.dim(2) / max(turned, 1));
  }
  const Dim wanted = n.flag("rotary_embedding_dim") ? n.integer("rotary_embedding_dim") : x.dim(3);
  if (!decide_equal(turned, wanted))
    fail<ShapeError>("cos_cache is {}, but {} elements of a head turn", n.input(2), wanted);
  // A single position is that of the first step.
  const Value positions = ids.rank() < 2 ? cast(reshape(ids, {}), DType::i64) + iota({x.dim(2)})
                                         : conform(ids, {x.dim(0), x.dim(2)}, "position_ids");
  const Value y = rotated(n, x, 2, positions, n.flag("interleaved"));
  return input.rank() == 4 ? y : join_heads(y);
}

Heads grouped_inputs(const OpNode& n) {
  const int64_t heads = head_count(n, "num_heads"), shared = head_count(n, "kv_num_heads");
  if (!has_pair(n, 1, "key and value")) {
    const Values parts = split_into(split_heads(n.input(0), Dim(heads) + 2 * Dim(shared)), 1,
                                    {heads, shared, shared});
    return {parts[0], parts[1], parts[2]};
  }
  const Value query = split_heads(n.input(0), heads);
  require_rank(n.input(1), 3, "the key");
  // A layer that reads the cache of another brings no keys.
  const Dim steps = n.input(1).dim(1) == 0 ? 0 : query.dim(2);
  const Shape shape = {query.dim(0), steps, shared * query.dim(3)};
  return {query, split_heads(conform(n.input(1), shape, "the key"), shared),
          split_heads(conform(n.input(2), shape, "the value"), shared)};
}

/// Where the sequences of `GroupQueryAttention` lie in its cache. The past is either as long as the
/// longest and grows, or has room to spare and keeps its size.
struct CacheUse {
  /// The steps that are computed on.
  Dim capacity;
  /// Scalars: total_sequence_length, and whether the queries are the first of their sequences.
  Value total, is_prompt;
  /// [batch]: the steps that are no padding, and those up to the last query. A prompt's differ.
  Value lengths, ends;
  /// The steps that are returned, if data decides how many.
  Value returned = {};
};

CacheUse cache_use(const OpNode& n, const Heads& x, const Dim& past) {
  const Dim batch = x.query.dim(0), queries = x.query.dim(2), most = past + x.key.dim(2);
  if (!decide_equal(element_count(n.input(5)), batch) ||
      !decide_equal(element_count(n.input(6)), 1)) {
    fail<ShapeError>("a batch of {} cannot have {} as seqlens_k and {} as total_sequence_length",
                     batch, n.input(5), n.input(6));
  }
  CacheUse use{most};
  use.total = checked(reshape(n.input(6), {}), queries, most,
                      "total_sequence_length is {}, which is less than the queries or more than "
                      "the past and the new keys");
  if (const auto total = symbolic_elements(n.input(6))) {
    use.capacity = max(past, min(max(total->at(0), x.key.dim(2)), most));
  } else if (n.optional_input(3)) {
    use.returned =
        make(Range{lang::variable("cached", most + 1)}, {maximum(use.total, size_value(past))});
  }
  use.is_prompt = equal(use.total, size_value(queries));
  const Value last = checked(reshape(n.input(5), {batch}), 0, most - 1,
                             "seqlens_k holds {}, which is outside the past and the new keys");
  use.lengths = use.total + checked(last + 1 - use.total, -most, 0,
                                    "seqlens_k + 1 exceeds total_sequence_length by {}");
  use.ends = checked(select(use.is_prompt, use.total, use.lengths), queries, use.capacity,
                     "seqlens_k + 1 is {}, which is less than the queries");
  return use;
}

/// [batch, queries]. Of a prompt's position_ids, only the very first counts.
Value grouped_positions(const OpNode& n, const CacheUse& use, const Dim& queries) {
  if (!n.optional_input(9)) return unsqueeze(use.ends - size_value(queries), {1}) + iota({queries});
  const Value ids =
      cast(conform(n.input(9), {use.ends.dim(0), queries}, "position_ids"), DType::i64);
  const Value first = reindex(ids, ids.shape(), [](const Indices&) { return Indices{0, 0}; });
  return select(use.is_prompt, first + iota({queries}), ids);
}

Attention grouped_settings(const OpNode& n) {
  refuse_flags(n, {"kv_cache_bit_width", "qk_output", "sliding_window_cache"});
  for (const char* name : {"k_quant_type", "v_quant_type"}) n.choice<bool>(name, {{"NONE", false}});
  refuse_inputs(n, 12, {"k_scale", "v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"});
  Attention how{.scale = scale_of(n), .softcap = n.real("softcap", 0)};
  if (n.flag("causal", true)) how.after = 0;
  if (const int64_t window = n.integer("local_window_size", -1); window != -1) {
    if (window < 1 || !how.after)
      fail<ShapeError>("local_window_size is {}, but must be positive and needs causal", window);
    how.before = window - 1;  // The query's own step counts.
  }
  how.sinks = n.optional_input(11);
  if (!how.sinks && n.integer("smooth_softmax", 0) == 1)
    how.sinks = zeros({head_count(n, "num_heads")}, DType::f32);
  return how;
}

/// `qk_norm_epsilon` belongs to inputs that are refused.
Values import_group_query_attention(const OpNode& n) {
  const Attention how = grouped_settings(n);
  Heads x = grouped_inputs(n);
  const bool has_past = has_pair(n, 3, "past_key and past_value");
  const Value past_key = has_past ? past_of(x.key, n.input(3)) : narrow(x.key, 2, 0, 0);
  const Value past_value =
      has_past ? conform(n.input(4), past_key.shape(), "past_value") : past_key;
  const Dim queries = x.query.dim(2), new_keys = x.key.dim(2);
  const CacheUse use = cache_use(n, x, past_key.dim(2));
  if (n.flag("do_rotary")) {
    const Value positions = grouped_positions(n, use, queries);
    x.query = rotated(n, x.query, 7, positions, n.flag("rotary_interleaved"));
    if (new_keys != 0) x.key = rotated(n, x.key, 7, positions, n.flag("rotary_interleaved"));
  }
  const Value starts = use.ends - size_value(new_keys);
  const Value keys = continue_cache(past_key, x.key, starts, use.capacity);
  const Value values = continue_cache(past_value, x.value, starts, use.capacity);
  Value lengths = unsqueeze(use.lengths, {1, 2, 3});
  Value bias;
  if (n.optional_input(10)) {
    const Dim width = n.input(10).dim(-1);
    bias =
        pad(bias_for_scores(n.input(10), queries, width), {{}, {}, {}, {0, use.capacity - width}});
    lengths = minimum(
        lengths, checked(use.total, width, width,
                         "total_sequence_length is {}, unlike the last dim of attention_bias"));
  }
  const Value is_key = iota({use.capacity}) < lengths;
  const Value y = attention(x.query, keys, values, bias ? select(is_key, bias, -INFINITY) : is_key,
                            use.ends, how)
                      .output;
  const auto present = [&](const Value& all) {
    return use.returned ? take(all, use.returned, 2) : all;
  };
  return {join_heads(cast(y, x.query.dtype())), present(keys), present(values)};
}

}  // namespace

Entries fused_attention_operators() {
  return {
      // `rotary_embedding_dim` belongs to `do_rotary`, which is refused.
      {"com.microsoft.Attention",
       "do_rotary mask_filter_value num_heads past_present_share_buffer qkv_hidden_sizes "
       "rotary_embedding_dim scale unidirectional",
       import_attention},
      {"com.microsoft.MultiHeadAttention", "mask_filter_value num_heads scale unidirectional",
       import_multi_head_attention},
      {"com.microsoft.GroupQueryAttention",
       "causal do_rotary k_quant_type kv_cache_bit_width kv_num_heads local_window_size num_heads "
       "qk_norm_epsilon qk_output rotary_interleaved scale sliding_window_cache smooth_softmax "
       "softcap v_quant_type",
       import_group_query_attention},
      {"com.microsoft.RotaryEmbedding",
       "interleaved is_packed_batching num_heads rotary_embedding_dim scale",
       import_rotary_embedding},
  };
}

}  // namespace cinter::onnx
