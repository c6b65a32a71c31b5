// Ops that move elements.
#include <numeric>

#include "frontend/import/paddle/node.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::paddle {
namespace {

/// The second result, XShape, has no elements and only records the shape of x.
Values import_reshape(N n) {
  const Value x = n.input("X");
  Shape record = {0};
  append(record, x.shape());
  return {reshape(x, resolve_reshape(x, n.indices("shape"))), zeros(record, x.dtype())};
}

Value flatten_range(X x, N n) {
  if (x.rank() == 0) return reshape(x, {1});
  const int first = normalise_axis(n.integer("start_axis", 1), x.rank());
  const int last = normalise_axis(n.integer("stop_axis", 1), x.rank());
  if (first > last) fail<ShapeError>("cannot flatten axes {} to {} of {}", first, last, x);
  Shape shape = x.shape();
  shape[first] = lang::product(std::span(shape).subspan(first, last - first + 1));
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return reshape(x, shape);
}

Value flatten_to_matrix(X x, N n) {
  const int64_t axis = n.integer("axis", 1);
  return flatten_at(x, axis == x.rank() ? x.rank() : normalise_axis(axis, x.rank()));
}

/// A rank cannot wait for the run. So an axis of a computed size must be 1 if it is named, and
/// otherwise takes a premise, which a loop or a branch cannot have.
bool is_squeezed(const Dim& size, bool is_named) {
  if (is_named || !lang::is_computed(size) || Trace::current().levels().size() > 1)
    return decide_equal(size, 1, is_named);
  return !lang::provably_less(1, size) && sampled_condition(equal(size_value(size), 1));
}

/// An axis that is not of size 1 stays.
Value squeeze_ones(X x, N n) {
  const Ints asked = n.integers("axes");
  Ints axes;
  for (const int64_t each : asked.empty() || x.rank() == 0 ? all_axes(x) : asked) {
    const int axis = normalise_axis(each, x.rank());
    if (!contains(axes, axis) && is_squeezed(x.dim(axis), !asked.empty())) axes.push_back(axis);
  }
  return squeeze(x, axes);
}

/// Each axis counts in the result of the one before.
Value import_unsqueeze(N n) {
  Value x = n.input("X");
  for (const int64_t axis : n.integers("axes")) x = unsqueeze(x, {axis});
  return x;
}

std::vector<Slice> slices_of(N n, const std::string& step_attribute) {
  const Ints axes = n.integers("axes");
  const Indices starts = n.indices("starts");
  const Indices ends = n.indices("ends");
  const Ints steps = n.has(step_attribute) ? n.integers(step_attribute) : Ints(axes.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail<ShapeError>("there are {} axes, {} starts, {} ends and {} steps", axes.size(),
                     starts.size(), ends.size(), steps.size());
  }
  std::vector<Slice> slices;
  for (size_t at = 0; at < axes.size(); ++at) {
    // Paddle writes "to the end" as the largest int32. Saying so keeps the size a plain symbol.
    const auto open = [](const Index& bound) {
      return bound == INT32_MAX ? Index(INT64_MAX) : bound == INT32_MIN ? Index(INT64_MIN) : bound;
    };
    slices.push_back({axes[at], open(starts[at]), open(ends[at]), steps[at]});
  }
  return slices;
}

/// A slice that loses its axis is one element, even where it is written as -1:0.
void keep_one_element(X x, std::vector<Slice>& slices, const Ints& dropped) {
  for (Slice& each : slices) {
    if (!contains(dropped, each.axis)) continue;
    if (lang::is_computed(each.start)) {
      const Dim& size = x.dim(each.axis);
      require_between(each.start, -size, size - 1, "index {} is out of range");
      const Index wraps = is_below(each.start, 0);
      const Index at = wraps == 0 ? each.start : named_size(each.start + wraps * size);
      each = {each.axis, at, at + 1};
    } else if (each.start == -1 && each.end == 0) {
      each.end = INT64_MAX;
    }
  }
}

Value import_slice(N n) {
  const Ints dropped = n.integers("decrease_axis");
  std::vector<Slice> slices = slices_of(n, "strides");
  keep_one_element(n.input("Input"), slices, dropped);
  for (Slice& each : slices) {
    // Backwards, Paddle reads an end of -1 as the place before the first element.
    if (each.step < 0 && each.end == -1) each.end = INT64_MIN;
    if (each.step < 0 && lang::is_computed(each.end)) {
      const Index is_minus_one = is_below(each.end, 0) - is_below(each.end, -1);
      each.end = each.end - is_minus_one * n.input("Input").dim(each.axis);
    }
  }
  return squeeze(slice(n.input("Input"), slices), dropped);
}

Value import_set_value(N n) {
  const Value x = n.input("Input");
  const Ints dropped = n.integers("decrease_axes");
  std::vector<Slice> slices = slices_of(n, "steps");
  keep_one_element(x, slices, dropped);
  // The values fit the slice as the user wrote it, without the dropped axes and with the new ones.
  const Value target = slice(x, slices);
  const Value written = unsqueeze(squeeze(target, dropped), n.integers("none_axes"));
  Value values = n.optional_input("ValueTensor");
  if (!values) values = listed_tensor(n, x.dtype());
  while (values.rank() > written.rank()) values = squeeze(values, {0});
  return slice_assign(x, reshape(broadcast_to(values, written.shape()), target.shape()), slices);
}

/// `size`, or `fallback` where that is -1.
Index unless_minus_one(const Index& size, const Index& fallback) {
  if (!lang::is_computed(size) || lang::provably_nonnegative(size))
    return size == -1 ? fallback : size;
  const Index chosen = size + (is_below(size, 0) - is_below(size, -1)) * (fallback + 1);
  require_between(chosen, 0, kEndless, "the size {} is negative");
  return named_size(chosen);
}

Values equal_parts(N n, int64_t count) {
  if (count != n.results) fail<ShapeError>("it has {} outputs for {} parts", n.results, count);
  return split(n.input("X"), n.integer("axis", 0), count);
}

Values import_split(N n) {
  const Value x = n.input("X");
  const int64_t axis = n.integer("axis", 0);
  Indices lengths = n.indices("sections");
  if (lengths.empty()) return equal_parts(n, n.integer("num"));
  const Index rest = x.dim(axis) - std::accumulate(lengths.begin(), lengths.end(), Index(1));
  for (Index& length : lengths) length = unless_minus_one(length, rest);
  return split_into(x, axis, lengths);
}

Values import_unstack(N n) {
  const Value x = n.input("X");
  const int64_t axis = n.integer("axis", 0);
  const int64_t count = n.integer("num", 0) > 0 ? n.integer("num") : specialise(x.dim(axis));
  return transformed(equal_parts(n, count), [&](X part) { return squeeze(part, {axis}); });
}

/// -1 keeps a dim of x.
Value expand_to(X x, Shape shape) {
  for (int64_t d = -std::ssize(shape); d < 0; ++d) {
    Dim& dim = shape.end()[d];
    if (-d <= x.rank()) dim = unless_minus_one(dim, x.dim(d));
    if (!decide_at_most(0, dim)) fail<ShapeError>("cannot expand {} to a size of {}", x, dim);
  }
  return broadcast_to(x, shape);
}

Value import_expand_as(N n) {
  const Value like = n.optional_input("Y");
  return expand_to(n.input("X"), like ? like.shape() : n.sizes("target_shape"));
}

/// Whichever of x and `times` is shorter gets leading ones.
Value tile_aligned(Value x, Indices times) {
  while (x.rank() < std::ssize(times)) x = unsqueeze(x, {0});
  times.insert(times.begin(), x.rank() - times.size(), 1);
  return tile(x, times);
}

Value import_roll(N n) {
  const Value x = n.input("X");
  const Indices shifts = n.indices("shifts");
  const bool flattens = n.integers("axis").empty();
  const Ints axes = flattens ? Ints{0} : n.integers("axis");
  if (axes.size() != shifts.size())
    fail<ShapeError>("there are {} axes and {} shifts", axes.size(), shifts.size());
  Value y = flattens ? flattened(x) : x;
  for (size_t at = 0; at < axes.size(); ++at) {
    const int axis = normalise_axis(axes[at], y.rank());
    y = reindex(y, y.shape(), [&](Indices position) {
      position[axis] = (position[axis] - shifts[at]) % max(y.dim(axis), 1);
      return position;
    });
  }
  return reshape(y, x.shape());
}

Value take_checked(X x, X positions, int64_t axis) {
  return take(x, checked_positions(positions, x.dim(axis), true), axis);
}

Value import_gather(N n) {
  const Value index = n.input("Index");
  return take_checked(n.input("X"), index.rank() == 2 ? squeeze(index, {1}) : index,
                      n.integer("axis", 0));
}

Value import_take_along(N n) {
  const Value x = n.input("Input");
  const Value index = n.input("Index");
  const int axis = normalise_axis(n.integer("Axis"), x.rank());
  require_rank(index, x.rank(), "the index tensor");
  for (int d = 0; d < x.rank(); ++d) {
    if (d != axis && !decide_at_most(index.dim(d), x.dim(d)))
      fail<ShapeError>("the index tensor {} reaches outside {}", index, x);
  }
  return take_along(x, checked_positions(index, x.dim(axis), true), axis);
}

}  // namespace

Entries tensor_operators() {
  constexpr std::string_view kReshape = "X ShapeTensor:shape Shape:shape";
  constexpr std::string_view kUnsqueeze = "X AxesTensor:axes AxesTensorList:axes";
  constexpr std::string_view kSlice =
      "Input StartsTensor:starts StartsTensorList:starts EndsTensor:ends EndsTensorList:ends "
      "StridesTensor:strides StridesTensorList:strides";
  const auto permute = [](X x, N n) { return transpose(x, n.integers("axis")); };
  return {
      {"assign", "X", "Out", "", [](N n) { return n.input("X"); }, "X"},
      {"reshape", kReshape, "Out", "shape", import_reshape},
      {"reshape2", kReshape, "Out XShape", "shape", import_reshape},
      unary("flatten", "axis", flatten_to_matrix),
      unary("flatten2", "axis", flatten_to_matrix),
      unary("flatten_contiguous_range", "start_axis stop_axis", flatten_range),
      unary("squeeze2", "axes", squeeze_ones),
      {"unsqueeze2", kUnsqueeze, "Out", "axes", import_unsqueeze},
      // The layout has no bearing on the axes.
      unary("transpose", "axis data_format", permute),
      unary("transpose2", "axis data_format", permute),
      {"slice", kSlice, "Out", "axes starts ends decrease_axis infer_flags", import_slice},
      {"strided_slice", kSlice, "Out", "axes starts ends strides decrease_axis infer_flags",
       import_slice},
      {"concat", "X AxisTensor:axis", "Out", "axis",
       [](N n) { return concat(n.inputs("X"), n.integer("axis", 0)); }},
      {"stack", "X", "Y", "axis", [](N n) { return stack(n.inputs("X"), n.integer("axis", 0)); }},
      {"split", "X AxisTensor:axis SectionsTensorList:sections", "Out", "axis num sections",
       import_split},
      {"unstack", "X", "Y", "axis num", import_unstack},
      {"unbind", "X", "Out", "axis", import_unstack},
      {"expand_v2", "X Shape:shape expand_shapes_tensor:shape", "Out", "shape",
       [](N n) { return expand_to(n.input("X"), n.indices("shape")); }},
      {"expand_as_v2", "X Y", "Out", "target_shape", import_expand_as},
      {"expand", "X ExpandTimes:expand_times expand_times_tensor:expand_times", "Out",
       "expand_times", [](N n) { return tile(n.input("X"), n.sizes("expand_times")); }},
      {"tile", "X RepeatTimes:repeat_times repeat_times_tensor:repeat_times", "Out", "repeat_times",
       [](N n) { return tile_aligned(n.input("X"), n.sizes("repeat_times")); }},
      unary("flip", "axis", [](X x, N n) { return reverse(x, n.integers("axis")); }),
      {"roll", "X ShiftsTensor:shifts", "Out", "shifts axis", import_roll},
      unary("tril_triu", "diagonal lower",
            [](X x, N n) { return triangle(x, n.integer("diagonal", 0), !n.flag("lower")); }),
      // `overwrite` serves only the gradient.
      {"gather", "X Index Axis:axis", "Out", "axis overwrite", import_gather},
      {"index_select", "X Index", "Out", "dim",
       [](N n) { return take_checked(n.input("X"), n.input("Index"), n.integer("dim", 0)); }},
      {"gather_nd", "X Index", "Out", "",
       [](N n) { return gather_nd(n.input("X"), n.input("Index")); }},
      {"take_along_axis", "Input Index", "Result", "Axis", import_take_along},
      {"set_value",
       "Input ValueTensor StartsTensorList:starts EndsTensorList:ends StepsTensorList:steps", "Out",
       "axes starts ends steps decrease_axes none_axes dtype shape values bool_values int32_values "
       "int64_values fp16_values fp32_values fp64_values",
       import_set_value},
  };
}

}  // namespace cinter::paddle
