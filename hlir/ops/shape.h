// Making tensors and moving their elements. A negative axis counts from the end.
#pragma once

#include "hlir/tracing/trace.h"

namespace cinter::hlir {

/// `axis` in [0, rank). Throws `ShapeError` if it is out of range.
int normalise_axis(int64_t axis, int rank);
/// Throws if one is out of range or given twice.
std::vector<int> normalise_axes(const Ints& axes, int rank);

void require_rank(const Value& x, int rank, std::string_view what);

/// 1 where it is, and 0 elsewhere. It stands in for a question that only a run can answer.
Index is_below(const Index& number, int64_t bound);

Value constant(Tensor tensor);
/// `value` in every element, without storing more than one.
Value full(Shape shape, Scalar value);
/// With the shape and the rows of `x`.
Value full_like(const Value& x, Scalar value);
Value zeros(Shape shape, DType dtype);
/// An int64 tensor that holds a function of the position.
Value iota(Shape shape, const std::function<Index(const Indices&)>& function);
/// The same with the position along the first dim.
Value iota(Shape shape);
/// An int64 scalar.
Value size_value(const Dim& size);
/// An int64 vector.
Value sizes_tensor(const Indices& sizes);

/// `result[i] = x[function(i)]`, which must stay inside x. A view of a view becomes one view.
Value reindex(const Value& x, Shape shape, const std::function<Indices(Indices)>& function);

/// `x` under `shape`, whose dims must equal its own, if only at run time.
Value conform(const Value& x, const Shape& shape, std::string_view what);

/// `x`, which counts as having the rows of `like` too, as a gradient does. Their shapes are equal.
Value with_rows_of(const Value& x, const Value& like);

/// To exactly this shape.
Value reshape(const Value& x, const Shape& shape);
/// Resolves a target in which one -1 takes what remains and, if `zero_copies`, 0 keeps x's dim.
Shape resolve_reshape(const Value& x, const Indices& target, bool zero_copies = true);
/// To a vector.
Value flattened(const Value& x);
/// To a matrix, with the dims before `axis` as its rows.
Value flatten_at(const Value& x, int axis);

/// Result dim `d` is dim `order[d]` of x.
Value transpose(const Value& x, const Ints& order);
Value move_axis(const Value& x, int64_t from, int64_t to);
/// The axes are positions in the result.
Value unsqueeze(const Value& x, const Ints& axes);
Value squeeze(const Value& x, const Ints& axes);

/// `length` elements along `axis`, from `start` in steps of `step`. They must lie inside x.
Value narrow(const Value& x, int64_t axis, const Index& start, const Dim& length, int64_t step = 1);
/// One position along `axis`, which is dropped.
Value pick(const Value& x, int64_t axis, const Index& position);
/// Equal parts.
Values split(const Value& x, int64_t axis, int64_t parts);

/// The shape that NumPy's rules stretch both to.
Shape broadcast_shapes(const Shape& a, const Shape& b);
Value broadcast_to(const Value& x, const Shape& shape);

Value concat(const Values& parts, int64_t axis);
/// Along a new axis.
Value stack(const Values& parts, int64_t axis);
/// The concat of parts of one shape that share their work. See `Concat::is_joint`.
Value joint(const Values& parts, int64_t axis);

}  // namespace cinter::hlir
