// ONNX Runtime's layer norms, most of which first add up their input.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// What a "simplified" norm divides by: it takes the mean to be 0.
Moments moments_about_zero(const Value& x, const Ints& axes) {
  require_float(x, "normalisation");
  const Value squares = mean(x * x, axes, true);
  return {zeros(squares.shape(), squares.dtype()), squares};
}

Value inverse_deviation(const Moments& each, double epsilon, DType dtype) {
  return cast(1 / sqrt(each.variance + epsilon), dtype);
}

/// An input with an entry for each of the last dim of x. It may be absent.
Value per_column(const Value& vector, const Value& x, std::string_view what) {
  return vector ? widen(conform(vector, {x.dim(-1)}, what)) : vector;
}

Values import_simplified_norm(const OpNode& n) {
  const DType stash = n.dtype("stash_type", DType::f32);
  require_float(n.input(0), "it");
  const Value x = stash == DType::f64 ? cast(n.input(0), stash) : widen(n.input(0));
  const Moments each = moments_about_zero(x, axes_from(x, n.integer("axis", -1)));
  const double epsilon = n.real("epsilon", 1e-5F);
  return {cast(normalise(x, each, epsilon, n.input(1)), n.input(1).dtype()),
          inverse_deviation(each, epsilon, stash)};
}

Values import_skip_norm(bool simplified, const OpNode& n) {
  const Value& x = n.input(0);
  if (x.rank() < 2) fail<ShapeError>("the input must have rows, but is {}", x);
  Value sum = widen(x);
  // The bias comes first, so that it joins the product that made x.
  if (const Value bias = n.optional_input(simplified ? 3 : 4))
    sum = sum + per_column(bias, x, "the bias");
  sum = sum + broadcast_to(widen(n.input(1)), x.shape());
  const Moments each = simplified ? moments_about_zero(sum, {-1}) : moments(sum, {-1});
  const double epsilon = n.real("epsilon", 1e-12F);
  const Value y = normalise(sum, each, epsilon, per_column(n.input(2), x, "gamma"),
                            simplified ? Value() : per_column(n.optional_input(3), x, "beta"));
  return {cast(y, x.dtype()), cast(each.mean, DType::f32),
          inverse_deviation(each, epsilon, DType::f32), cast(sum, x.dtype())};
}

/// `mask_index_type` only says whether the second output is used.
Values import_embed_norm(const OpNode& n) {
  const Value& ids = n.input(0);
  require_rank(ids, 2, "input_ids");
  if (static_cast<bool>(n.optional_input(1)) != static_cast<bool>(n.optional_input(4)))
    throw ShapeError("it needs both segment_ids and segment_embedding, or neither");
  Value sum = widen(embedding(n.input(2), ids));
  const auto add = [&](size_t table, const Value& rows, std::string_view what) {
    sum = sum + widen(conform(embedding(n.input(table), rows), sum.shape(), what));
  };
  const Value positions = n.optional_input(8) ? n.input(8) : iota({ids.dim(1)});
  add(3, broadcast_to(positions, ids.shape()), "the embedded positions");
  if (n.optional_input(1)) add(4, n.input(1), "the embedded segments");
  const Value y = layer_norm(sum, per_column(n.input(5), sum, "gamma"),
                             per_column(n.input(6), sum, "beta"), -1, n.real("epsilon", 1e-12F));
  const Value mask = n.optional_input(7) ? conform(n.input(7), ids.shape(), "the mask")
                                         : zeros(ids.shape(), DType::i32);
  const DType dtype = n.input(2).dtype();
  return {cast(y, dtype), reduce(Combine::sum, cast(equal(mask, 1), DType::i32), {1}),
          cast(sum, dtype)};
}

}  // namespace

Entries fused_norm_operators() {
  return {
      // ONNX Runtime writes this one in ONNX's own domain.
      {"SimplifiedLayerNormalization", "axis epsilon stash_type", import_simplified_norm},
      {"com.microsoft.SkipLayerNormalization", "epsilon", std::bind_front(import_skip_norm, false)},
      {"com.microsoft.SkipSimplifiedLayerNormalization", "epsilon",
       std::bind_front(import_skip_norm, true)},
      {"com.microsoft.EmbedLayerNormalization", "epsilon mask_index_type", import_embed_norm},
  };
}

}  // namespace cinter::onnx
