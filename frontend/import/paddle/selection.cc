// The ops whose data decides how much they return.
#include "frontend/import/paddle/node.h"

namespace cinter::paddle {
namespace {

Value import_masked_select(N n) {
  const Value x = n.input("X"), mask = n.input("Mask");
  const Shape shape = broadcast_shapes(x.shape(), mask.shape());
  return take(flattened(broadcast_to(x, shape)), flat_nonzero(broadcast_to(mask, shape)), 0);
}

/// The `return_` attributes only say which results the program reads.
Values import_unique(N n) {
  const Ints axes = n.integers("axis");
  if (axes.size() > 1) fail<ShapeError>("it takes one axis, not {}", axes.size());
  const Value x = axes.empty() ? flattened(n.input("X")) : n.input("X");
  const Unique found = unique(x, axes.empty() ? 0 : axes[0], n.flag("is_sorted"));
  const DType dtype = n.dtype("dtype", DType::i64);
  return {found.values, cast(found.first, dtype), cast(found.inverse, dtype),
          cast(found.counts, dtype)};
}

}  // namespace

Entries selection_operators() {
  return {
      {"where_index", "Condition", "Out", "", [](N n) { return nonzero(n.input("Condition")); }},
      {"masked_select", "X Mask", "Y", "", import_masked_select},
      {"unique", "X", "Out Indices Index Counts",
       "axis dtype is_sorted return_index return_inverse return_counts", import_unique},
  };
}

}  // namespace cinter::paddle
