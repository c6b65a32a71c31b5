#include "frontend/paddle/node.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/shape.h"

namespace cinter::paddle {

using namespace hlir;

namespace {

/// All but the first say how Paddle spreads the table over its parameter servers in training.
constexpr std::string_view kLookupAttributes =
    "padding_idx is_sparse is_distributed remote_prefetch trainer_id height_sections epmap "
    "table_names grad_inplace "
    "entry entry_config table_class slot";

Value import_mul(const OpNode& n) {
  const Mul op{static_cast<int>(n.integer("x_num_col_dims", 1)),
               static_cast<int>(n.integer("y_num_col_dims", 1))};
  return make_named(op, {n.input("X"), n.input("Y")});
}

Value import_add(const OpNode& n) {
  const auto [x, y] = align_at_axis(n.input("X"), n.input("Y"), n.integer("axis", -1));
  return x + y;
}

}  // namespace

Rows tensor_operators() {
  return {
      {"concat", "X", "Out", "axis",
       [](const OpNode& n) { return concat(n.inputs("X"), n.integer("axis", 0)); }},
      {"elementwise_add", "X Y", "Out", "axis", import_add},
      {"lookup_table", "W Ids", "Out", kLookupAttributes,
       [](const OpNode& n) {
         return embedding(n.input("W"), squeeze(n.input("Ids"), {-1}),
                          n.integer("padding_idx", -1));
       }},
      {"lookup_table_v2", "W Ids", "Out", kLookupAttributes,
       [](const OpNode& n) {
         return embedding(n.input("W"), n.input("Ids"), n.integer("padding_idx", -1));
       }},
      {"mul", "X Y", "Out", "x_num_col_dims y_num_col_dims", import_mul},
      {"scale", "X", "Out", "scale bias bias_after_scale",
       [](const OpNode& n) {
         return scale(n.input("X"), n.real("scale", 1), n.real("bias", 0),
                      n.flag("bias_after_scale", true));
       }},
  };
}

}  // namespace cinter::paddle
