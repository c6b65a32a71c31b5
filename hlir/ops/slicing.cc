#include "hlir/ops/slicing.h"

#include <numeric>
#include <utility>

#include "hlir/ops/indexing.h"
#include "hlir/tracing/computed_sizes.h"

namespace cinter::hlir {
namespace {

/// Without a sample, the guess is the sign that it has for large sizes.
bool decide_nonnegative(const Index& index) {
  constexpr double kLarge = 1 << 20;
  return decide_at_most(0, index, lang::estimate(index, kLarge) >= 0);
}

/// Clamping names a size twice, so slices of slices would double its formula each time. Once it is
/// long, a guard stands in for the clamp.
bool is_too_long_to_clamp(const Index& a, const Index& b) {
  constexpr int kMaxClamps = 24;
  if (lang::is_computed(a - b)) return false;
  int clamps = 0;
  lang::for_each_atom(a - b, [&](const lang::Atom& atom) {
    using enum lang::AtomNode::Kind;
    if (atom->kind == min || atom->kind == max) ++clamps;
  });
  return clamps > kMaxClamps;
}

Index at_most(const Index& x, const Index& high) {
  if (!is_too_long_to_clamp(x, high)) return min(x, high);
  return decide_nonnegative(high - x) ? x : high;
}

Index at_least(const Index& x, const Index& low) {
  if (!is_too_long_to_clamp(x, low)) return max(x, low);
  return decide_nonnegative(x - low) ? x : low;
}

/// A computed size can have a name of its own instead.
Index shortened(const Index& size) {
  constexpr int kMaxAtoms = 8;
  return lang::is_computed(size) && lang::count_atoms({size}) > kMaxAtoms ? named_size(size) : size;
}

/// A bound of a slice as a position in [low, high].
Index position_of(const Index& bound, const Dim& size, const Index& low, const Index& high) {
  if (const auto known = bound.constant(); known && (*known >= kEndless || *known <= -kEndless))
    return *known > 0 ? high : low;
  if (lang::is_computed(bound) && !lang::provably_nonnegative(bound))
    return shortened(max(min(bound + is_below(bound, 0) * size, high), low) - low) + low;
  return decide_nonnegative(bound) ? at_most(bound, high) : at_least(bound + size, low);
}

/// From the positions of the slice to those of x.
IndexMap map_of(const Value& x, const std::vector<Slice>& slices) {
  const std::vector<int> axes =
      normalise_axes(transformed(slices, std::mem_fn(&Slice::axis)), x.rank());
  Shape shape = x.shape();
  Indices starts(shape.size(), 0), steps(shape.size(), 1);
  for (size_t n = 0; n < slices.size(); ++n) {
    const int64_t step = std::clamp(slices[n].step, -kEndless, kEndless);
    if (step == 0) throw ShapeError("the step of a slice must not be 0");
    const Dim& size = x.dim(axes[n]);
    const Index low = step > 0 ? 0 : -1;
    const Index start = position_of(slices[n].start, size, low, size + low);
    const Index end = position_of(slices[n].end, size, low, size + low);
    shape[axes[n]] = shortened(
        lang::ceil_div(at_least(step > 0 ? end - start : start - end, 0), std::abs(step)));
    starts[axes[n]] = start;
    steps[axes[n]] = step;
  }
  return {shape, [&](Indices at) {
            for (size_t d = 0; d < at.size(); ++d) at[d] = starts[d] + steps[d] * at[d];
            return at;
          }};
}

/// Cuts off the negative margins, and leaves 0 in their place.
Value crop(Value x, Margins& margins) {
  if (std::ssize(margins) != x.rank())
    fail<ShapeError>("{} needs {} pairs of pads, not {}", x, x.rank(), margins.size());
  for (int d = 0; d < x.rank(); ++d) {
    const auto cut = [](Index& amount) {
      if (lang::is_computed(amount) && !lang::provably_nonnegative(amount))
        return named_size(-std::exchange(amount, named_size(amount)));
      return decide_nonnegative(amount) ? Index(0) : -std::exchange(amount, 0);
    };
    const Index start = cut(margins[d].before);
    const Index both = start + cut(margins[d].after);
    if (!decide_at_most(both, x.dim(d)))
      fail<ShapeError>("cannot cut {} elements off axis {} of {}", both, d, x);
    x = narrow(x, d, start,
               lang::is_computed(both) ? named_size(x.dim(d) - both) : x.dim(d) - both);
  }
  return x;
}

Value extend(const Value& x, int axis, const Margin& margin, Border border) {
  const Dim& size = x.dim(axis);
  if (!decide_at_most(1, size))
    fail<ShapeError>("axis {} of {} has no element to pad with", axis, x);
  const auto view = [&](const Dim& length, const std::function<Index(const Index&)>& source) {
    Shape shape = x.shape();
    shape[axis] = length;
    return reindex(x, shape, [&](Indices at) {
      at[axis] = source(at[axis]);
      return at;
    });
  };
  const Index last = size - 1;
  const auto between = [&](const Index& first_before, const Index& first_after, int64_t step) {
    return concat({narrow(x, axis, first_before, margin.before, step), x,
                   narrow(x, axis, first_after, margin.after, step)},
                  axis);
  };
  if (border == Border::edge) return between(0, last, 0);
  // Margins that span x at most once are plain slices of it.
  const Index room = border == Border::wrap ? size : last;
  const auto fits = [&](const Index& amount) {
    // Reflecting by a fixed amount is common, and other runtimes require that it fits.
    const bool may_guess = !lang::is_computed(room - amount) ||
                           (border == Border::reflect && !lang::is_computed(amount));
    return may_guess ? decide_at_most(amount, room) : lang::provably_nonnegative(room - amount);
  };
  if (fits(margin.before) && fits(margin.after)) {
    return border == Border::wrap ? between(size - margin.before, 0, 1)
                                  : between(margin.before, last - 1, -1);
  }
  return view(margin.before + size + margin.after, [&](const Index& at) {
    if (border == Border::wrap) return (at - margin.before) % size;
    const Index phase = (at - margin.before) % max(2 * last, 1);
    return min(phase, 2 * last - phase);
  });
}

Dim checked_block(const Value& x, int64_t block) {
  require_rank(x, 4, "the input");
  if (block < 1) fail<ShapeError>("the block size cannot be {}", block);
  return block;
}

}  // namespace

Value slice(const Value& x, const std::vector<Slice>& slices) {
  const IndexMap map = map_of(x, slices);
  return reindex(x, map.domain, [&](const Indices&) { return map.indices; });
}

Value slice_assign(const Value& x, const Value& updates, const std::vector<Slice>& slices) {
  const IndexMap map = map_of(x, slices);
  return overwrite(x, broadcast_to(updates, map.domain),
                   [&](const Indices&) { return map.indices; });
}

Values split_into(const Value& x, int64_t axis, const Indices& lengths) {
  const auto is_size = [](const Index& length) { return decide_at_most(0, length); };
  if (!std::ranges::all_of(lengths, is_size) ||
      !decide_equal(std::accumulate(lengths.begin(), lengths.end(), Index(0)), x.dim(axis))) {
    fail<ShapeError>("cannot split axis {} of {} into [{}]", axis, x, join(lengths, ","));
  }
  Values parts;
  Index start;
  for (const Index& length : lengths) {
    parts.push_back(narrow(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

Value reverse(const Value& x, const Ints& axes) {
  return reindex(x, x.shape(), [&](Indices at) {
    for (const int axis : normalise_axes(axes, x.rank())) at[axis] = x.dim(axis) - 1 - at[axis];
    return at;
  });
}

Value tile(const Value& x, const Indices& times) {
  const auto is_count = [](const Index& count) { return decide_at_most(0, count); };
  if (std::ssize(times) != x.rank() || !std::ranges::all_of(times, is_count))
    fail<ShapeError>("cannot tile {} by [{}]", x, join(times, ","));
  Shape shape = x.shape();
  for (size_t d = 0; d < shape.size(); ++d) shape[d] = shape[d] * times[d];
  return reindex(x, shape, [&](Indices at) {
    for (size_t d = 0; d < at.size(); ++d) at[d] = at[d] % x.shape()[d];
    return at;
  });
}

Value repeat(const Value& x, int64_t axis, const Index& times) {
  if (!decide_at_most(0, times)) fail<ShapeError>("cannot repeat {} times", times);
  const int d = normalise_axis(axis, x.rank());
  Shape shape = x.shape();
  shape[d] = shape[d] * times;
  return reindex(x, shape, [&](Indices at) {
    at[d] = at[d] / times;
    return at;
  });
}

Value pad(const Value& x, const Margins& margins, const Operand& value) {
  Margins added = margins;
  const Value inner = crop(x, added);
  Shape shape = inner.shape();
  for (size_t d = 0; d < shape.size(); ++d) {
    shape[d] = added[d].before + shape[d] + added[d].after;
    // Sums in every dim would multiply out into strides of hundreds of terms.
    if (inner.shape()[d] != x.shape()[d] && lang::is_computed(added[d].before + added[d].after))
      shape[d] = named_size(shape[d]);
  }
  if (shape == inner.shape()) return inner;
  const Value background = value.number ? full(shape, value.number->cast(x.dtype()))
                                        : broadcast_to(reshape(value.value, {}), shape);
  return overwrite(background, inner, [&](Indices at) {
    for (size_t d = 0; d < at.size(); ++d) at[d] = at[d] + added[d].before;
    return at;
  });
}

Value pad_from_border(const Value& x, const Margins& margins, Border border) {
  Margins added = margins;
  Value result = crop(x, added);
  for (int d = 0; d < x.rank(); ++d) {
    if (added[d].before != 0 || added[d].after != 0) result = extend(result, d, added[d], border);
  }
  return result;
}

Value diagonal_number(const Value& x) {
  return iota({x.dim(-2), x.dim(-1)}, [](const Indices& at) { return at[1] - at[0]; });
}

Value triangle(const Value& x, const Operand& diagonal, bool upper) {
  const Value number = diagonal_number(x);
  return select(upper ? number >= diagonal : number <= diagonal, x, 0);
}

Value depth_to_space(const Value& x, int64_t block, bool interleaved) {
  const Dim b = checked_block(x, block);
  const Dim channels = x.dim(1) / (b * b);
  const Value blocks = interleaved
                           ? transpose(reshape(x, {x.dim(0), channels, b, b, x.dim(2), x.dim(3)}),
                                       {0, 1, 4, 2, 5, 3})
                           : transpose(reshape(x, {x.dim(0), b, b, channels, x.dim(2), x.dim(3)}),
                                       {0, 3, 4, 1, 5, 2});
  return reshape(blocks, {x.dim(0), channels, x.dim(2) * b, x.dim(3) * b});
}

Value space_to_depth(const Value& x, int64_t block) {
  const Dim b = checked_block(x, block);
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), x.dim(2) / b, b, x.dim(3) / b, b});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {x.dim(0), x.dim(1) * b * b, x.dim(2) / b, x.dim(3) / b});
}

}  // namespace cinter::hlir
