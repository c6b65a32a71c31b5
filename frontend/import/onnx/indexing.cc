// Reading and writing at positions that data decides.
#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Value positions_along_axis(const OpNode& n) {
  return checked_positions(n.input(1), n.input(0).dim(n.integer("axis", 0)), true);
}

Value positions_in(const Value& x, int axis) {
  return iota(x.shape(), [&](const Indices& at) { return at[axis]; });
}

/// A vector that runs along `axis`, in the shape of x.
Value spread_along(const Value& vector, const Value& x, int axis) {
  return reindex(conform(vector, {x.dim(axis)}, "the vector of positions"), x.shape(),
                 [&](const Indices& at) { return Indices{at[axis]}; });
}

std::optional<Combine> reduction_of(const OpNode& n) {
  return n.choice<std::optional<Combine>>("reduction", {{"none", {}},
                                                        {"add", Combine::sum},
                                                        {"mul", Combine::product},
                                                        {"max", Combine::max},
                                                        {"min", Combine::min}});
}

Value import_gather(const OpNode& n) {
  const Value& x = n.input(0);
  const int64_t axis = n.integer("axis", 0);
  // One fixed position, such as the last step of an open length, is a view and needs no check.
  if (const auto known = uniform_value(n.input(1));
      known && n.input(1).rank() == 0 && is_integer(known->dtype())) {
    const Index position = known->integer() + (known->integer() < 0 ? x.dim(axis) : 0);
    if (!decide_at_most(0, position) || decide_at_most(x.dim(axis), position, false))
      fail<ShapeError>("index {} is outside axis {} of {}", *known, axis, x);
    return pick(x, axis, position);
  }
  return take(x, positions_along_axis(n), axis);
}

Value import_scatter_elements(const OpNode& n) {
  return put_along(n.input(0), n.input(2), positions_along_axis(n), n.integer("axis", 0),
                   reduction_of(n));
}

Value import_tensor_scatter(const OpNode& n) {
  const Value& cache = n.input(0);
  const int axis = normalise_axis(n.integer("axis", -2), cache.rank());
  Shape shape = cache.shape();
  shape[axis] = n.input(1).dim(axis);
  const Value update = conform(n.input(1), shape, "the update");
  Value positions = positions_in(update, axis);
  if (n.optional_input(2)) positions = positions + spread_along(n.input(2), update, 0);
  if (n.choice<bool>("mode", {{"linear", false}, {"circular", true}}))
    positions = truncated_remainder(positions, size_value(cache.dim(axis)));
  return put_along(cache, update, checked_positions(positions, cache.dim(axis), false), axis);
}

Value import_one_hot(const OpNode& n) {
  const Dim depth = computed_sizes(reshape(n.input(1), {}))[0];
  const Value values = conform(n.input(2), {2}, "the off and on values");
  Value indices = cast(n.input(0), DType::i64);
  if (n.opset >= 11) indices = select(indices < 0, indices + size_value(depth), indices);
  return one_hot(indices, depth, n.integer("axis", -1), pick(values, 0, 1), pick(values, 0, 0));
}

Value import_reverse_sequence(const OpNode& n) {
  const Value& x = n.input(0);
  const auto axes =
      normalise_axes({n.integer("time_axis", 0), n.integer("batch_axis", 1)}, x.rank());
  const Dim& steps = x.dim(axes[0]);
  const Value lengths =
      spread_along(checked(n.input(1), 0, steps,
                           fmt::format("the sequence length {{}} is outside [0, {}]", steps)),
                   x, axes[1]);
  const Value step = positions_in(x, axes[0]);
  return take_along(x, select(step < lengths, lengths - 1 - step, step), axes[0]);
}

/// The result is always sorted, which `sorted = 0` allows too.
Values import_top_k(const OpNode& n) {
  const Dim k =
      n.is_input("k", 1, 10) ? computed_sizes(reshape(n.input(1), {}))[0] : n.integer("k");
  const TopK best = top_k(n.input(0), k, n.integer("axis", -1), n.flag("largest", true));
  return {best.values, best.positions};
}

}  // namespace

Entries indexing_operators() {
  return {
      {"Gather", "axis", import_gather},
      {"GatherElements", "axis",
       [](const OpNode& n) {
         return take_along(n.input(0), positions_along_axis(n), n.integer("axis", 0));
       }},
      {"GatherND", "batch_dims",
       [](const OpNode& n) {
         return gather_nd(n.input(0), n.input(1), n.integer("batch_dims", 0));
       }},
      {"Scatter", "axis", import_scatter_elements},
      {"ScatterElements", "axis reduction", import_scatter_elements},
      {"ScatterND", "reduction",
       [](const OpNode& n) {
         return scatter_nd(n.input(0), n.input(1), n.input(2), reduction_of(n));
       }},
      {"TensorScatter", "axis mode", import_tensor_scatter},
      {"OneHot", "axis", import_one_hot},
      {"ReverseSequence", "batch_axis time_axis", import_reverse_sequence},
      {"TopK", "axis k largest sorted", import_top_k},
  };
}

}  // namespace cinter::onnx
