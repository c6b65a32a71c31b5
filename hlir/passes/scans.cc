#include "hlir/ops/steps.h"
#include "hlir/passes/simplify.h"

namespace cinter::hlir {
namespace {

Values inline_step(const NodePtr& node) {
  const auto* scan = std::get_if<Scan>(&node->op);
  if (scan == nullptr || scan->ragged || scan->steps != 1) return {};
  const ScanOperands given = ScanOperands::of(*scan, node->operands);
  std::vector<ScanOperands::Binding> bindings = given.all();
  bindings.push_back({given.step, zeros({}, DType::i64)});
  return over_rows(*scan, scan->body->output_values(), bindings, scan->batch);
}

}  // namespace

Graph hoist_from_scans(Graph graph) { return rewrite(std::move(graph), hoist_products); }

Graph inline_single_steps(Graph graph) { return rewrite(std::move(graph), inline_step); }

}  // namespace cinter::hlir
