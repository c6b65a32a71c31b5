// The operators whose data decides how much they return.
#include <cmath>

#include "frontend/import/onnx/node.h"

namespace cinter::onnx {
namespace {

/// Without an axis, an operator sees its input as one vector.
Value flat_unless_axis(const OpNode& n) {
  return n.has("axis") ? n.input(0) : flattened(n.input(0));
}

Value import_nonzero(const OpNode& n) {
  const Value& x = n.input(0);
  return transpose(nonzero(x.rank() == 0 ? unsqueeze(x, {0}) : x), {1, 0});
}

Values import_unique(const OpNode& n) {
  const auto [values, first, inverse, counts] =
      unique(flat_unless_axis(n), n.integer("axis", 0), n.flag("sorted", true));
  return {values, first, inverse, counts};
}

Value import_non_max_suppression(const OpNode& n) {
  Value boxes = n.input(0);
  if (n.flag("center_point_box")) {
    const Values halves = split(boxes, -1, 2);
    boxes = concat({halves[0] - halves[1] / 2, halves[0] + halves[1] / 2}, -1);
  }
  const auto given = [&](size_t input, Scalar fallback) {
    return n.optional_input(input) ? reshape(n.input(input), {}) : full({}, fallback);
  };
  const Dim most = named_size(min(computed_indices(given(2, 0))[0], kEndless));
  return non_max_suppression(boxes, n.input(1), most, given(3, 0.0F), given(4, -INFINITY));
}

}  // namespace

Entries selection_operators() {
  return {
      {"NonZero", "", import_nonzero},
      {"Compress", "axis",
       [](const OpNode& n) {
         return compress(flat_unless_axis(n), n.input(1), n.integer("axis", 0));
       }},
      {"Unique", "axis sorted", import_unique},
      {"NonMaxSuppression", "center_point_box", import_non_max_suppression},
  };
}

}  // namespace cinter::onnx
