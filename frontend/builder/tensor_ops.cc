#include <numeric>

#include "frontend/builder/state.h"
#include "runtime/tensor/memory.h"

namespace cinter {
namespace {

/// The integers in `x` as sizes. Those that come from an input stay open, so one code serves all.
Indices sizes_from(const Value& x) {
  if (!is_integer(x.dtype())) fail<ShapeError>("a shape holds integers, not {}", x);
  std::unordered_map<Value, Value> opened;
  for (const NodePtr& node : nodes_behind({x})) {
    const Value input(node);
    if (!contains(Trace::current().inputs(), input) || !is_integer(input.dtype()) ||
        as<Input>(input)->part != Input::Part::values || !constant_shape(input.shape())) {
      continue;
    }
    const Value sizes = sizes_tensor(Trace::current().sizes_in(input));
    opened[input] = cast(reshape(sizes, input.shape()), input.dtype());
  }
  auto sizes = symbolic_elements(replace({x}, std::move(opened))[0]);
  if (!sizes)
    fail<UnsupportedError>("a shape must follow from constants and integer inputs of fixed size");
  return std::move(*sizes);
}

/// Sizes that a run brings could multiply to the right count by wrapping around.
void require_no_overflow(const Shape& shape) {
  Index count = 1;
  for (const Dim& dim : shape) {
    if (!decide_at_most(dim, runtime::kMaxBytes / count))
      fail<ShapeError>("[{}] has too many elements", join(shape, ","));
    count = count * max(dim, 1);
  }
}

Value reshape_to(const Value& x, Shape target, const Value& tensor, const Values& list) {
  if (!list.empty()) {
    target = transformed(list, [](const Value& one) { return sizes_from(reshape(one, {}))[0]; });
  } else if (tensor) {
    require_rank(tensor, 1, "the shape tensor");
    target = sizes_from(tensor);
  }
  const Shape shape = resolve_reshape(x, target);
  if (tensor || !list.empty()) require_no_overflow(shape);
  return reshape(x, shape);
}

std::vector<Slice> slices_of(const Ints& axes, const Ints& starts, const Ints& ends,
                             const Ints& strides) {
  const auto fits = [&](const Ints& list) { return list.empty() || list.size() == starts.size(); };
  if (ends.size() != starts.size() || !fits(axes) || !fits(strides)) {
    fail<ShapeError>("there are {} axes, {} starts, {} ends and {} strides", axes.size(),
                     starts.size(), ends.size(), strides.size());
  }
  std::vector<Slice> slices;
  for (int64_t n = 0; n < std::ssize(starts); ++n)
    slices.push_back(
        {axes.empty() ? n : axes[n], starts[n], ends[n], strides.empty() ? 1 : strides[n]});
  return slices;
}

Value valid(const Value& index, const Value& x, int axis) {
  return checked_positions(index, x.dim(axis), true);
}

}  // namespace

Value NetBuilder::reshape(const Value& x, const Shape& shape, const Value& shape_tensor,
                          const Values& shape_list) {
  return call([&] { return reshape_to(x, shape, shape_tensor, shape_list); });
}

Values NetBuilder::reshape2(const Value& x, const Shape& shape, const Value& shape_tensor,
                            const Values& shape_list) {
  return call([&] {
    Shape record = {0};
    append(record, x.shape());
    return Values{reshape_to(x, shape, shape_tensor, shape_list), zeros(record, x.dtype())};
  });
}

Value NetBuilder::squeeze(const Value& x, const Ints& axes) {
  return call([&] {
    Ints dropped = axes;
    for (int d = 0; axes.empty() && d < x.rank(); ++d) {
      if (x.dim(d) == 1) dropped.push_back(d);
    }
    return hlir::squeeze(x, dropped);
  });
}

Value NetBuilder::expand_dims(const Value& x, const Ints& axes) {
  return call([&] { return unsqueeze(x, axes); });
}

Value NetBuilder::transpose(const Value& x, const Ints& axis) {
  return call([&] { return hlir::transpose(x, axis); });
}

Value NetBuilder::reverse(const Value& x, const Ints& axis) {
  return call([&] { return hlir::reverse(x, axis); });
}

Value NetBuilder::flip(const Value& x, const Ints& axes) {
  return call([&] { return hlir::reverse(x, axes); });
}

Value NetBuilder::broadcast_to(const Value& x, const Shape& out_shape, const Ints& broadcast_axes) {
  return call([&] {
    if (broadcast_axes.empty()) return hlir::broadcast_to(x, out_shape);
    const auto axes = normalise_axes(broadcast_axes, static_cast<int>(out_shape.size()));
    if (std::ssize(axes) != x.rank())
      fail<ShapeError>("[{}] has no axis for each dim of {}", join(broadcast_axes, ","), x);
    Shape placed(out_shape.size(), 1);
    for (int d = 0; d < x.rank(); ++d) placed[axes[d]] = x.dim(d);
    const auto own = [&](const Indices& at) {
      return transformed(axes, [&](int axis) { return at[axis]; });
    };
    return hlir::broadcast_to(reindex(x, placed, own), out_shape);
  });
}

Value NetBuilder::concat(const Values& parts, int axis) {
  return call([&] { return hlir::concat(parts, axis); });
}

Values NetBuilder::split(const Value& x, const Ints& num_or_sections, int axis) {
  return call([&] {
    if (num_or_sections.size() == 1) return hlir::split(x, axis, num_or_sections[0]);
    Indices lengths(num_or_sections.begin(), num_or_sections.end());
    if (const auto rest = std::ranges::find(lengths, Index(-1)); rest != lengths.end())
      *rest = x.dim(axis) - std::accumulate(lengths.begin(), lengths.end(), Index(1));
    return split_into(x, axis, lengths);
  });
}

Value NetBuilder::repeat(const Value& x, int64_t repeats, int axis) {
  return call([&] { return hlir::repeat(x, axis, repeats); });
}

Value NetBuilder::slice(const Value& x, const Ints& axes, const Ints& starts, const Ints& ends,
                        const Ints& strides, const Ints& decrease_axis) {
  try {
    return slice(x, axes, starts, ends, {}, strides, decrease_axis);
  } catch (const ShapeError&) {
    // In CINN's call of six arguments, these two are a flag and a stride for each axis.
    const auto is_flag = [](int64_t number) { return number == 1 || number == -1; };
    if (!std::ranges::all_of(strides, is_flag) || decrease_axis.size() != starts.size() ||
        contains(decrease_axis, 0)) {
      throw;
    }
    const Ints &flags = strides, &steps = decrease_axis;
    return slice(x, axes, starts, ends, flags, steps, {});
  }
}

Value NetBuilder::slice(const Value& x, const IntList& axes, const IntList& starts,
                        const IntList& ends, const IntList& /*infer_flags*/, const IntList& strides,
                        const IntList& decrease_axis) {
  return call([&] {
    return hlir::squeeze(hlir::slice(x, slices_of(axes, starts, ends, strides)), decrease_axis);
  });
}

Value NetBuilder::slice_assign(const Value& x, const Value& assign, const Ints& axes,
                               const Ints& starts, const Ints& ends, const Ints& strides) {
  return call(
      [&] { return hlir::slice_assign(x, assign, slices_of(axes, starts, ends, strides)); });
}

Value NetBuilder::gather(const Value& x, const Value& index, int axis) {
  return call([&] { return take(x, valid(index, x, axis), axis); });
}

Value NetBuilder::gather_nd(const Value& x, const Value& index) {
  return call([&] { return hlir::gather_nd(x, index); });
}

Value NetBuilder::scatter_assign(const Value& x, const Value& updates, const Value& index,
                                 int axis) {
  return call([&] { return put(x, updates, valid(index, x, axis), axis); });
}

Value NetBuilder::scatter_add(const Value& x, const Value& updates, const Value& index, int axis) {
  return call([&] { return put(x, updates, valid(index, x, axis), axis, Combine::sum); });
}

Value NetBuilder::lookup_table(const Value& table, const Value& ids, int64_t padding_idx) {
  return call([&] { return embedding(table, hlir::squeeze(ids, {-1}), padding_idx); });
}

Value NetBuilder::lookup_table_v2(const Value& table, const Value& ids, int64_t padding_idx) {
  return call([&] { return embedding(table, ids, padding_idx); });
}

Value NetBuilder::nonzero(const Value& x) {
  return call([&] { return hlir::nonzero(x); });
}

}  // namespace cinter
