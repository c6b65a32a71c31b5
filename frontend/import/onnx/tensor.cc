// Making tensors and moving their elements.
#include <cmath>

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

Shape shape_from(const Value& sizes) {
  const Shape shape = computed_sizes(sizes);
  for (const Dim& dim : shape) {
    if (!decide_at_most(0, dim)) fail<ShapeError>("[{}] is no shape", join(shape, ","));
  }
  return shape;
}

Value import_constant(const OpNode& n) {
  if (n.all().size() != 1) throw ShapeError("it must have exactly one value");
  if (n.has("value_int")) return full({}, n.integer("value_int"));
  if (n.has("value_float")) return full({}, static_cast<float>(n.real("value_float")));
  const auto vector = [](const auto& list) { return Tensor::from({std::ssize(list)}, list); };
  if (n.has("value_ints")) return constant(vector(n.integers("value_ints")));
  if (n.has("value_floats")) return constant(vector(n.reals("value_floats")).cast(DType::f32));
  return constant(n.tensor("value"));
}

Value import_constant_of_shape(const OpNode& n) {
  const Tensor value = n.has("value") ? n.tensor("value") : Tensor::scalar(0.0F);
  if (value.size() != 1) fail<ShapeError>("the value must have one element, but is {}", value);
  return full(shape_from(n.input(0)), value.at(0));
}

Value import_eye_like(const OpNode& n) {
  require_rank(n.input(0), 2, "the input");
  return cast(equal(diagonal_number(n.input(0)), n.integer("k", 0)),
              n.dtype("dtype", n.input(0).dtype()));
}

Value import_trilu(const OpNode& n) {
  const Value k = n.optional_input(1) ? reshape(n.input(1), {}) : size_value(0);
  return triangle(n.input(0), k, n.flag("upper", true));
}

Value import_shape(const OpNode& n) {
  const Shape& shape = n.input(0).shape();
  const auto rank = std::ssize(shape);
  const auto bound = [&](int64_t given) {
    return shape.begin() + std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  const auto start = bound(n.integer("start", 0));
  return sizes_tensor({start, std::max(start, bound(n.integer("end", rank)))});
}

Value import_reshape(const OpNode& n) {
  return reshape(n.input(0),
                 resolve_reshape(n.input(0), computed_indices(n.input(1)), !n.flag("allowzero")));
}

Value import_flatten(const OpNode& n) {
  const Value& x = n.input(0);
  const int64_t axis = n.integer("axis", 1);
  return flatten_at(x, axis == x.rank() ? x.rank() : normalise_axis(axis, x.rank()));
}

/// The rank hangs on the answer, so a computed size takes a variant for each. A model is
/// most often served with a batch of one, but a library that took only that would be of less use.
bool is_unit(const Dim& dim, bool is_batch) {
  if (!lang::is_computed(dim)) return decide_equal(dim, 1, is_batch && !Trace::current().fixed());
  return sampled_condition(equal(size_value(dim), 1));
}

Value import_squeeze(const OpNode& n) {
  const Value& x = n.input(0);
  Ints axes = n.axes("axes", 1, 13).value_or(Ints{});
  if (axes.empty()) {
    axes = all_axes(x);
    std::erase_if(axes, [&](int64_t axis) { return !is_unit(x.dim(axis), axis == 0); });
  }
  return squeeze(x, axes);
}

Value import_unsqueeze(const OpNode& n) {
  const auto axes = n.axes("axes", 1, 13);
  if (!axes) throw ShapeError("it has no axes");
  return unsqueeze(n.input(0), *axes);
}

Value import_transpose(const OpNode& n) {
  const Ints axes = all_axes(n.input(0));
  return transpose(n.input(0), n.integers("perm", {axes.rbegin(), axes.rend()}));
}

Value import_slice(const OpNode& n) {
  const auto starts = n.list("starts", 1, 10, computed_indices);
  const auto ends = n.list("ends", 2, 10, computed_indices);
  const auto axes = n.axes("axes", 3, 10);
  const auto steps = n.list("steps", 4, 10, known_indices);
  if (!starts || !ends) throw ShapeError("it needs starts and ends");
  const size_t count = starts->size();
  if (ends->size() != count || (axes && axes->size() != count) || (steps && steps->size() != count))
    throw ShapeError("its starts, ends, axes and steps differ in length");
  std::vector<Slice> slices;
  for (size_t k = 0; k < count; ++k) {
    Slice& each =
        slices.emplace_back(Slice{axes ? (*axes)[k] : static_cast<int64_t>(k), (*starts)[k],
                                  (*ends)[k], steps ? specialise((*steps)[k]) : 1});
    // Unlike Python, ONNX starts a backward slice at element 0 if its start lies before that.
    const int64_t start = each.start.constant().value_or(0);
    const Dim& size = n.input(0).dim(each.axis);
    if (each.step < 0 && start <= 0 && (lang::is_computed(each.start) || lang::is_computed(size))) {
      each.start = max(start < -kEndless ? -kEndless : each.start, -size);
    } else if (each.step < 0 && start < -1 &&
               !decide_at_most(-std::max(start, INT64_MIN / 2), size)) {
      each.start = 0;
    }
  }
  return slice(n.input(0), slices);
}

Values import_split(const OpNode& n) {
  const Value& x = n.input(0);
  const int64_t axis = n.integer("axis", 0);
  const auto parts = static_cast<int64_t>(n.outputs);
  auto lengths = n.list("split", 1, 13, computed_sizes);
  if (parts == 0 || n.integer("num_outputs", parts) != parts ||
      (lengths && lengths->size() != n.outputs)) {
    fail<ShapeError>("the number of parts differs from its {} outputs", parts);
  }
  if (!lengths && n.opset < 18) return split(x, axis, parts);
  if (!lengths) {
    lengths.emplace(parts - 1, lang::ceil_div(x.dim(axis), parts));
    lengths->push_back(x.dim(axis) - (parts - 1) * lang::ceil_div(x.dim(axis), parts));
  }
  return split_into(x, axis, *lengths);
}

Value import_pad(const OpNode& n) {
  const Value& x = n.input(0);
  const Indices pads = n.list("pads", 1, 11, computed_indices).value_or(Indices{});
  const auto axes = normalise_axes(n.axes("axes", 3, 18).value_or(all_axes(x)), x.rank());
  if (pads.size() != 2 * axes.size())
    fail<ShapeError>("{} axes need {} pads, not {}", axes.size(), 2 * axes.size(), pads.size());
  Margins margins(x.rank());
  for (size_t k = 0; k < axes.size(); ++k) margins[axes[k]] = {pads[k], pads[k + axes.size()]};
  const auto border = n.choice<std::optional<Border>>("mode", {{"constant", {}},
                                                               {"reflect", Border::reflect},
                                                               {"edge", Border::edge},
                                                               {"wrap", Border::wrap}});
  if (border) return pad_from_border(x, margins, *border);
  if (n.is_input("value", 2, 11) && n.optional_input(2)) return pad(x, margins, n.input(2));
  return pad(x, margins, n.real("value", 0));
}

Value import_center_crop_pad(const OpNode& n) {
  const Value& x = n.input(0);
  const Shape sizes = shape_from(n.input(1));
  const auto axes = normalise_axes(n.integers("axes", all_axes(x)), x.rank());
  if (sizes.size() != axes.size()) throw ShapeError("it needs a size for each axis");
  Margins margins(x.rank());
  for (size_t k = 0; k < axes.size(); ++k) {
    const Index added = sizes[k] - x.dim(axes[k]);
    const Index before = max(added, 0) / 2 - max(-added, 0) / 2;
    margins[axes[k]] = {before, added - before};
  }
  return pad(x, margins);
}

Value import_depth_to_space(const OpNode& n) {
  return depth_to_space(n.input(0), n.integer("blocksize"),
                        n.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}));
}

}  // namespace

Entries tensor_operators() {
  return {
      {"Constant", "value value_float value_floats value_int value_ints", import_constant},
      {"ConstantOfShape", "value", import_constant_of_shape},
      {"Range", "stash_type",
       [](const OpNode& n) { return arange(n.input(0), n.input(1), n.input(2)); }},
      {"EyeLike", "dtype k", import_eye_like},
      {"Trilu", "upper", import_trilu},
      {"Shape", "end start", import_shape},
      {"Size", "", [](const OpNode& n) { return size_value(element_count(n.input(0))); }},
      {"Identity", "", [](const OpNode& n) { return n.input(0); }, true},
      {"Reshape", "allowzero", import_reshape},
      {"Flatten", "axis", import_flatten},
      {"Squeeze", "axes", import_squeeze},
      {"Unsqueeze", "axes", import_unsqueeze},
      {"Transpose", "perm", import_transpose},
      {"Expand", "",
       [](const OpNode& n) {
         return broadcast_to(n.input(0),
                             broadcast_shapes(n.input(0).shape(), shape_from(n.input(1))));
       }},
      {"Tile", "", [](const OpNode& n) { return tile(n.input(0), computed_sizes(n.input(1))); }},
      {"Concat", "axis", [](const OpNode& n) { return concat(n.inputs, n.integer("axis")); }},
      {"Slice", "axes ends starts", import_slice},
      {"Split", "axis num_outputs split", import_split},
      {"Pad", "mode pads value", import_pad},
      {"CenterCropPad", "axes", import_center_crop_pad},
      {"DepthToSpace", "blocksize mode", import_depth_to_space},
      {"SpaceToDepth", "blocksize",
       [](const OpNode& n) { return space_to_depth(n.input(0), n.integer("blocksize")); }},
  };
}

}  // namespace cinter::onnx
