// The gradients of slices. A cell cuts its gates out of one tensor, and their shares must come back
// as one concat, since a scatter for each would be several passes in every step.
#include <map>

#include "hlir/gradients/rules.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

/// Parts of a tensor along one axis, by where they start. The rest is zero.
using Pieces = std::map<int64_t, Value>;

Value gap(const Value& like, int axis, const Dim& length) {
  Shape shape = like.shape();
  shape[axis] = length;
  return zeros(shape, like.dtype());
}

std::optional<Pieces> pieces_of(const Value& x, int axis) {
  if (as<Concat>(x) == nullptr || as<Concat>(x)->axis != axis) return std::nullopt;
  Pieces pieces;
  int64_t start = 0;
  for (const Value& part : x.node()->operands) {
    const auto length = part.dim(axis).constant();
    if (!length) return std::nullopt;
    if (const auto fill = uniform_value(part); !fill || fill->real() != 0) pieces[start] = part;
    start += *length;
  }
  return pieces;
}

/// Absent if two overlap.
Value assemble(const Pieces& pieces, const Value& like, int axis) {
  Values parts;
  int64_t end = 0;
  for (const auto& [start, piece] : pieces) {
    if (start < end) return {};
    if (start > end) parts.push_back(gap(like, axis, start - end));
    parts.push_back(piece);
    end = start + lang::offset_of(piece.dim(axis));
  }
  if (like.dim(axis) != end) parts.push_back(gap(like, axis, like.dim(axis) - end));
  const auto is_alike = [&](const Value& part) { return part.shape() == parts[0].shape(); };
  const bool are_gates = parts.size() == pieces.size() && std::ranges::all_of(parts, is_alike);
  return are_gates && parts.size() > 1 ? joint(parts, axis) : concat(parts, axis);
}

}  // namespace

Value share_of_window(const Value& view, const Value& g) {
  const Value& x = operand(view, 0);
  const Indices at = coordinates(view.shape());
  // For each dim of x, the coordinate of the view that runs along it, and from where.
  Indices along(x.rank()), starts = as<Reindex>(view)->map.indices, kept;
  Shape window(x.rank(), 1);
  Ints spread;
  for (int d = 0; d < view.rank(); ++d) {
    const auto moved = std::ranges::find_if(
        starts, [&](const Index& index) { return at[d] != 0 && lang::mentions(index, at[d]); });
    if (moved == starts.end()) {
      spread.push_back(d);
      continue;
    }
    const auto target = moved - starts.begin();
    *moved = *moved - at[d];
    if (along[target] != 0 || lang::mentions(starts, at[d])) return {};
    along[target] = kept.emplace_back(at[d]);
    window[target] = view.dim(d);
  }
  std::optional<int> cut;
  for (int d = 0; d < x.rank(); ++d) {
    if ((window[d] != x.dim(d) || starts[d] != 0) && std::exchange(cut, d)) return {};
  }
  Value sum = reindex(reduce(Combine::sum, g, spread), window, [&](const Indices& position) {
    return transformed(kept, [&](const Index& coordinate) {
      return position[std::ranges::find(along, coordinate) - along.begin()];
    });
  });
  if (!cut) return sum;
  const Index &before = starts[*cut], after = x.dim(*cut) - before - window[*cut];
  if (!before.constant() || !after.constant()) return {};
  return concat({gap(x, *cut, before), sum, gap(x, *cut, after)}, *cut);
}

Value add_shares(const Value& a, const Value& b) {
  const int axis = as<Concat>(a) != nullptr ? as<Concat>(a)->axis : 0;
  std::optional<Pieces> all = pieces_of(a, axis), more = pieces_of(b, axis);
  if (!all || !more) return a + b;
  for (const auto& [start, piece] : *more) {
    Value& own = (*all)[start];
    if (own && own.shape() != piece.shape()) return a + b;
    own = own ? own + piece : piece;
  }
  const Value whole = assemble(*all, a, axis);
  return whole ? whole : a + b;
}

}  // namespace cinter::hlir
