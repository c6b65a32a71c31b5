#include <cmath>

#include "hlir/graph/rewrite.h"
#include "hlir/ops/indexing.h"
#include "hlir/passes/simplify.h"
#include "hlir/reference/interpreter.h"

namespace cinter::hlir {
namespace {

/// The table must be cheap to compute while compiling, and must not crowd weights out of cache.
constexpr int64_t kMaxTableElements = 1 << 18;
constexpr int64_t kMaxMultiplyAdds = 1 << 25;

/// `table[rows[i], column(i)]`, for a constant table.
struct RowLookup {
  Value table, rows;
  IndexMap column;
};

std::optional<RowLookup> as_row_lookup(const Value& x) {
  if (const auto* view = as<Reindex>(x)) {
    const auto inner = as_row_lookup(operand(x, 0));
    if (!inner) return std::nullopt;
    return RowLookup{
        inner->table,
        reindex(inner->rows, x.shape(), [&](const Indices&) { return view->map.indices; }),
        {x.shape(), [&](const Indices&) { return inner->column.apply(view->map.indices); }}};
  }
  const auto* gather = as<Gather>(x);
  if (gather == nullptr || x.node()->operands.size() != 2 || !is_constant(operand(x, 0)) ||
      operand(x, 0).rank() != 2 || gather->map.indices[0] != lookup(0)) {
    return std::nullopt;
  }
  return RowLookup{operand(x, 0), operand(x, 1), {x.shape(), [&](const Indices&) {
                                                    return Indices{gather->map.indices[1]};
                                                  }}};
}

/// If x is `ids == [0, 1, 2, ...]` along its last axis, as floats: the ids.
Value one_hot_ids(const Value& x) {
  if (!is_map(x, ScalarOp::cast) || !is_map(operand(x, 0), ScalarOp::eq) || x.rank() == 0)
    return {};
  const Index k = coordinates(x.shape()).back();
  for (const size_t side : {0, 1}) {
    const Value& ids = operand(operand(x, 0), side);
    const auto* spread = as<Reindex>(ids);
    if (k == 0 || !is_integer(ids.dtype()) || spread == nullptr ||
        lang::mentions(spread->map.indices, k))
      continue;
    if (closed_form(operand(operand(x, 0), 1 - side)) == k) return pick(ids, -1, 0);
  }
  return {};
}

/// One-hot rows times a matrix pick its rows. Zero times an infinity would not be zero, though.
Values pick_rows(const NodePtr& node) {
  const Value y(node);
  const auto* op = as<Contraction>(y);
  const auto* weight = op != nullptr ? as<Constant>(operand(y, 1)) : nullptr;
  if (weight == nullptr || weight->tensor.dtype() != y.dtype() || y.dtype() != DType::f32 ||
      op->right.size() != 2 || op->left.empty() || op->left.back() != op->right[0] ||
      op->result != op->left.substr(0, op->left.size() - 1) + op->right[1]) {
    return {};
  }
  const Value found = one_hot_ids(operand(y, 0));
  if (!found || operand(y, 1).dim(0) == 0 ||
      !std::ranges::all_of(weight->tensor.values<float>(),
                           [](float w) { return std::isfinite(w); }))
    return {};
  const Value ids = cast(found, DType::i64);
  const Value rows = clamp(ids, 0, weight->tensor.shape()[0] - 1);
  return {select(unsqueeze(equal(ids, rows), {-1}), take(operand(y, 1), rows, 0), 0)};
}

Values fold(const NodePtr& node) {
  if (Values picked = pick_rows(node); !picked.empty()) return picked;
  const Value y(node);
  const auto* op = as<Contraction>(y);
  if (op == nullptr || op->accumulator || !is_constant(operand(y, 1))) return {};
  const Value& x = operand(y, 0);
  const auto found = as_row_lookup(x);
  if (!found || x.rank() == 0 || contains(op->result, op->left.back())) return {};
  // The last axis must be the whole of a table's row, and the only one that is summed.
  const Index k = coordinates(x.shape()).back();
  const auto* spread = as<Reindex>(found->rows);
  const auto is_kept = [&](char label) {
    return label == op->left.back() || contains(op->result, label);
  };
  if (k == 0 || found->column.indices[0] != k || x.dim(-1) != found->table.dim(1) ||
      spread == nullptr || lang::mentions(spread->map.indices, k) ||
      !std::ranges::all_of(op->left + op->right, is_kept) ||
      !contains(op->right, op->left.back())) {
    return {};
  }
  std::string columns = op->right;
  std::erase(columns, op->left.back());
  const Value product = make(Contraction{{'#', op->left.back()}, op->right, "#" + columns},
                             {found->table, operand(y, 1)});
  const auto elements = element_count(product).constant();
  if (!elements || *elements > kMaxTableElements ||
      !lang::provably_nonnegative(kMaxMultiplyAdds - *elements * x.dim(-1)))
    return {};

  const auto subscripts_for = [&](const std::string& labels, const Indices& at) {
    return transformed(labels, [&](char label) {
      return contains(op->result, label) ? at[op->result.find(label)] : Index(0);
    });
  };
  const IndexMap map(y.shape(), [&](const Indices& at) {
    Indices subscripts = {lookup(0)};
    append(subscripts, subscripts_for(columns, at));
    return subscripts;
  });
  const Value rows = reindex(found->rows, y.shape(),
                             [&](const Indices& at) { return subscripts_for(op->left, at); });
  return {make(Gather{map}, {constant(Interpreter().evaluate({product})[0]), rows})};
}

}  // namespace

Graph fold_products_into_tables(Graph graph) { return rewrite(std::move(graph), fold); }

}  // namespace cinter::hlir
