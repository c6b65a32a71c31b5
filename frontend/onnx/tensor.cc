#include "frontend/onnx/node.h"
#include "hlir/known_values.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/shape.h"

namespace cinter::onnx {

using namespace hlir;

namespace {

Value import_gather(const OpNode& n) {
  const int64_t axis = n.integer("axis", 0);
  return take(n.input(0), checked_positions(n.input(1), n.input(0).dim(axis), true), axis);
}

Value import_reshape(const OpNode& n) {
  return reshape(n.input(0),
                 resolve_reshape(n.input(0), known_sizes(n.input(1)), !n.flag("allowzero")));
}

Value import_transpose(const OpNode& n) {
  const Ints axes = all_axes(n.input(0));
  return transpose(n.input(0), n.integers("perm", {axes.rbegin(), axes.rend()}));
}

}  // namespace

Rows tensor_operators() {
  return {
      {"Identity", "", [](const OpNode& n) { return n.input(0); }},
      {"Concat", "axis", [](const OpNode& n) { return concat(n.inputs, n.integer("axis")); }},
      {"Gather", "axis", import_gather},
      {"Reshape", "allowzero", import_reshape},
      {"Transpose", "perm", import_transpose},
  };
}

}  // namespace cinter::onnx
