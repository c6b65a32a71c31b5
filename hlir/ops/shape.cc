#include "hlir/ops/shape.h"

#include <numeric>

#include "hlir/graph/lineage.h"
#include "hlir/tracing/computed_sizes.h"
#include "runtime/tensor/memory.h"

namespace cinter::hlir {
namespace {

std::string text_of(const Shape& shape) { return "[" + join(shape, ",") + "]"; }

/// Splits a row-major position into coordinates.
Indices unflatten(const Shape& shape, Index position) {
  Indices at(shape.size());
  for (size_t d = shape.size(); d-- > 1;) {
    at[d] = position % shape[d];
    position = position / shape[d];
  }
  if (!shape.empty() && shape[0] != 1) at[0] = position;
  return at;
}

/// Whether `count` is 0 wherever the computed `entry` is, as when both come from one tensor.
bool vanishes_with(const Index& count, const Index& entry) {
  return lang::exact_quotient(count, entry).has_value();
}

/// Whether only a run can tell if the dims are equal, or one of them is 1.
bool may_stretch(const Dim& a, const Dim& b) {
  return a != 1 && b != 1 && lang::is_computed(a - b) && !are_known_equal(a, b);
}

/// 1, or 0 where `dim` is 1. A run fails unless that makes it as long as `to`.
Index stride_to(const Dim& dim, const Dim& to) {
  const Index stride = min(max(dim - 1, 1 - dim), 1);
  require_between(to + stride * (dim - to), to, to,
                  fmt::format("{} does not broadcast to {}, since it is {{}}", dim, to));
  return stride;
}

Dim stretched_together(const Dim& a, const Dim& b) {
  const auto formula = [](const Dim& x, const Dim& y) { return min(min(x, y), 1) * max(x, y); };
  const Dim both = a.constant() ? a : b.constant() ? b : named_size(formula(a, b));
  for (const Dim& dim : {a, b}) {
    if (dim == both) continue;
    stride_to(dim, both);
    // Meeting either again then gives no further size.
    for (const Index& again : {formula(both, dim), formula(dim, both)})
      Trace::current().levels().back().names.emplace_back(max(again, 0), both);
  }
  return both;
}

}  // namespace

Index is_below(const Index& number, int64_t bound) { return min(max(bound - number, 0), 1); }

int normalise_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail<ShapeError>("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> normalise_axes(const Ints& axes, int rank) {
  std::vector<int> result;
  for (const int64_t axis : axes) {
    if (contains(result, normalise_axis(axis, rank)))
      fail<ShapeError>("axes [{}] repeat one", join(axes, ","));
    result.push_back(normalise_axis(axis, rank));
  }
  return result;
}

void require_rank(const Value& x, int rank, std::string_view what) {
  if (x.rank() != rank) fail<ShapeError>("{} must have rank {}, but is {}", what, rank, x);
}

Value constant(Tensor tensor) { return make(Constant{std::move(tensor)}, {}); }

Value full(Shape shape, Scalar value) {
  return reindex(constant(Tensor::scalar(value)), std::move(shape),
                 [](const Indices&) { return Indices{}; });
}

Value full_like(const Value& x, Scalar value) { return with_rows_of(full(x.shape(), value), x); }

Value zeros(Shape shape, DType dtype) { return full(std::move(shape), Scalar(0).cast(dtype)); }

Value iota(Shape shape, const std::function<Index(const Indices&)>& function) {
  return make(Iota{{std::move(shape), [&](const Indices& at) { return Indices{function(at)}; }}},
              {});
}

Value iota(Shape shape) {
  return iota(std::move(shape), [](const Indices& at) { return at[0]; });
}

Value size_value(const Dim& size) {
  if (const auto known = size.constant()) return full({}, *known);
  return iota({}, [&](const Indices&) { return size; });
}

Value sizes_tensor(const Indices& sizes) {
  if (const auto known = constant_shape(sizes))
    return constant(Tensor::from({std::ssize(sizes)}, *known));
  return stack(transformed(sizes, size_value), 0);
}

Value reindex(const Value& x, Shape shape, const std::function<Indices(Indices)>& function) {
  IndexMap map(std::move(shape), function);
  if (map.domain == x.shape() && map.indices == coordinates(x.shape())) return x;
  if (const auto* inner = as<Reindex>(x); inner != nullptr && !is_intricate(inner->map.indices)) {
    return reindex(operand(x, 0), map.domain,
                   [&](const Indices&) { return inner->map.apply(map.indices); });
  }
  return make(Reindex{std::move(map)}, {x});
}

Value conform(const Value& x, const Shape& shape, std::string_view what) {
  const auto equal = [](const Dim& a, const Dim& b) { return decide_equal(a, b); };
  if (!std::ranges::equal(x.shape(), shape, equal)) {
    fail<ShapeError>("{} must have shape {}, but is {}", what, text_of(shape), x);
  }
  return reindex(x, shape, [](Indices at) { return at; });
}

Value with_rows_of(const Value& x, const Value& like) {
  Type type = type_of(x);
  inherit_lineage(type, like);
  if (type.lineage == lineage_of(x)) return x;
  // Not a view, which the next one would be composed with.
  return Value(std::make_shared<Node>(Map{ScalarOp::cast, x.dtype()}, Values{x}, std::vector{type},
                                      OriginScope::current()));
}

Value reshape(const Value& x, const Shape& shape) {
  const Dim count = element_count(x), wanted = lang::product(shape);
  const auto complaint = [&] {
    return fmt::format("cannot reshape {} to {}: the element counts differ", x, text_of(shape));
  };
  if (lang::is_computed(wanted - count)) {
    require_between(wanted - count, 0, 0, complaint() + " by {}");
  } else if (!decide_equal(count, wanted)) {
    throw ShapeError(complaint());
  }
  // Dims that both shapes start or end with stay out of the arithmetic.
  const Shape& from = x.shape();
  const auto head = std::ranges::mismatch(from, shape).in1 - from.begin();
  const auto tail =
      std::mismatch(from.rbegin(), from.rend() - head, shape.rbegin(), shape.rend() - head).first -
      from.rbegin();
  const auto middle = [&](const Indices& all) {
    return Indices(all.begin() + head, all.end() - tail);
  };
  return reindex(x, shape, [&](const Indices& at) {
    Indices source(at.begin(), at.begin() + head);
    append(source, unflatten(middle(from), flatten(middle(shape), middle(at))));
    source.insert(source.end(), at.end() - tail, at.end());
    return source;
  });
}

Shape resolve_reshape(const Value& x, const Indices& target, bool zero_copies) {
  const auto refuse = [&](std::string_view reason) {
    fail<ShapeError>("cannot reshape {} to {}: {}", x, text_of(target), reason);
  };
  const auto require_at_most = [&](const Index& a, const Index& b, const char* reason) {
    if (lang::is_computed(b - a))
      return require_between(min(b - a, 0), 0, 0, fmt::format("cannot reshape {}: {}", x, reason));
    if (!decide_at_most(a, b)) refuse(reason);
  };
  Shape shape;
  Indices is_rest;
  for (const Index& entry : target) {
    const size_t d = shape.size();
    require_at_most(-1, entry, "a size is below -1");
    is_rest.push_back(contains(x.shape(), entry) ? 0 : is_below(entry, 0));
    Dim dim = entry + 2 * is_rest.back();  // The rest counts as 1 for now.
    if (zero_copies && (d >= x.shape().size() || entry != x.shape()[d])) {
      const bool is_computed = lang::is_computed(entry);
      if (d < x.shape().size() &&
          (is_rest.back() != 0 || (is_computed && !vanishes_with(element_count(x), entry)))) {
        dim = dim + (is_below(entry, 1) - is_rest.back()) * x.shape()[d];
      } else if (!is_computed && decide_equal(dim, 0, false)) {
        if (d >= x.shape().size()) refuse("0 copies a dim that the input lacks");
        dim = x.shape()[d];
      }
    }
    shape.push_back(lang::is_computed(dim) && dim != entry ? named_size(dim) : dim);
  }
  const Index rests = std::accumulate(is_rest.begin(), is_rest.end(), Index(0));
  require_at_most(rests, 1, "only one size may be -1");
  if (rests == 0) return shape;
  const Dim others = lang::product(shape);
  if (others == 0 || !rests.constant())
    require_at_most(rests, others, "-1 is ambiguous beside a size of 0");
  const Dim rest = element_count(x) / others;
  for (size_t d = 0; d < shape.size(); ++d) {
    shape[d] = shape[d] + is_rest[d] * (rest - 1);
    if (!rests.constant() && is_rest[d] != 0) shape[d] = named_size(shape[d]);
  }
  return shape;
}

Value flattened(const Value& x) { return reshape(x, {element_count(x)}); }

Value flatten_at(const Value& x, int axis) {
  const std::span dims(x.shape());
  return reshape(x, {lang::product(dims.first(axis)), lang::product(dims.subspan(axis))});
}

Value transpose(const Value& x, const Ints& order) {
  if (std::ssize(order) != x.rank())
    fail<ShapeError>("[{}] is no order for the axes of {}", join(order, ","), x);
  const std::vector<int> axes = normalise_axes(order, x.rank());
  return reindex(x, transformed(axes, [&](int axis) { return x.dim(axis); }),
                 [&](const Indices& at) {
                   Indices source(at.size());
                   for (size_t d = 0; d < at.size(); ++d) source[axes[d]] = at[d];
                   return source;
                 });
}

Value move_axis(const Value& x, int64_t from, int64_t to) {
  Ints order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + normalise_axis(from, x.rank()));
  order.insert(order.begin() + normalise_axis(to, x.rank()), from);
  return transpose(x, order);
}

Value unsqueeze(const Value& x, const Ints& axes) {
  if (axes.size() > runtime::kMaxRank)
    fail<ShapeError>("{} new axes are over the limit of {}", axes.size(), runtime::kMaxRank);
  std::vector<int> added = normalise_axes(axes, x.rank() + static_cast<int>(axes.size()));
  std::ranges::sort(added);
  Shape shape = x.shape();
  for (const int axis : added) shape.insert(shape.begin() + axis, 1);
  return reindex(x, shape, [&](Indices at) {
    for (auto axis = added.rbegin(); axis != added.rend(); ++axis) at.erase(at.begin() + *axis);
    return at;
  });
}

Value squeeze(const Value& x, const Ints& axes) {
  std::vector<int> dropped = normalise_axes(axes, x.rank());
  std::ranges::sort(dropped, std::greater());
  Value result = x;
  for (const int axis : dropped) {
    if (!decide_equal(x.dim(axis), 1)) fail<ShapeError>("cannot squeeze axis {} of {}", axis, x);
    result = pick(result, axis, 0);
  }
  return result;
}

Value narrow(const Value& x, int64_t axis, const Index& start, const Dim& length, int64_t step) {
  const int d = normalise_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[d] = length;
  return reindex(x, shape, [&](Indices at) {
    at[d] = start + at[d] * step;
    return at;
  });
}

Value pick(const Value& x, int64_t axis, const Index& position) {
  const int d = normalise_axis(axis, x.rank());
  Shape shape = x.shape();
  shape.erase(shape.begin() + d);
  return reindex(x, shape, [&](Indices at) {
    at.insert(at.begin() + d, position);
    return at;
  });
}

Values split(const Value& x, int64_t axis, int64_t parts) {
  if (parts < 1 || !decide_equal(x.dim(axis) % parts, 0)) {
    fail<ShapeError>("axis {} of {} does not divide into {} equal parts", axis, x, parts);
  }
  const Dim length = x.dim(axis) / parts;
  Values result;
  for (int64_t n = 0; n < parts; ++n) result.push_back(narrow(x, axis, length * n, length));
  return result;
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim& x = a[a.size() - back];
    const Dim& y = b[b.size() - back];
    Dim& both = result[result.size() - back];
    if (x == 1 || y == 1) {
      both = x == 1 ? y : x;
    } else if (may_stretch(x, y)) {
      both = stretched_together(x, y);
    } else if (decide_equal(x, y)) {
      both = y.constant() || (lang::is_computed(x) && !lang::is_computed(y)) ? y : x;
    } else if (decide_equal(x, 1, false)) {
      both = y;
    } else if (decide_equal(y, 1, false)) {
      both = x;
    } else {
      fail<ShapeError>("shapes {} and {} do not broadcast", text_of(a), text_of(b));
    }
  }
  return result;
}

Value broadcast_to(const Value& x, const Shape& shape) {
  const auto refuse = [&] { fail<ShapeError>("{} does not broadcast to {}", x, text_of(shape)); };
  if (x.shape().size() > shape.size()) refuse();
  const size_t added = shape.size() - x.shape().size();
  return reindex(x, shape, [&](const Indices& at) {
    Indices source;
    for (size_t d = added; d < shape.size(); ++d) {
      const Dim& dim = x.shape()[d - added];
      if (may_stretch(dim, shape[d])) {
        source.push_back(at[d] * stride_to(dim, shape[d]));
        continue;
      }
      const bool follows = dim != 1 && decide_equal(dim, shape[d]);
      if (!follows && !decide_equal(dim, 1, false)) refuse();
      source.push_back(follows ? at[d] : 0);
    }
    return source;
  });
}

Value concat(const Values& parts, int64_t axis) {
  if (parts.empty()) fail<ShapeError>("concat needs at least one tensor");
  const int d = normalise_axis(axis, parts[0].rank());
  Values pieces;
  for (const Value& part : parts) {
    if (part.dtype() != parts[0].dtype() || part.rank() != parts[0].rank()) {
      fail<ShapeError>("cannot join {} and {}", parts[0], part);
    }
    Shape shape = parts[0].shape();
    shape[d] = part.dim(d);
    const Value piece = conform(part, shape, "a part of a concat");
    if (shape[d] != 0) pieces.push_back(piece);
  }
  if (pieces.size() < 2) return pieces.empty() ? parts[0] : pieces[0];
  return make(Concat{d}, pieces);
}

Value joint(const Values& parts, int64_t axis) {
  return make(Concat{normalise_axis(axis, parts.at(0).rank()), true}, parts);
}

Value stack(const Values& parts, int64_t axis) {
  return concat(transformed(parts, [&](const Value& part) { return unsqueeze(part, {axis}); }),
                axis);
}

}  // namespace cinter::hlir
