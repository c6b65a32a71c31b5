#include "hlir/tracing/splits.h"

#include <ranges>

#include "hlir/graph/lineage.h"

namespace cinter::hlir {
namespace {

bool covers(const InputSet& all, const InputSet& part) {
  for (size_t n = 0; n < part.size(); ++n) {
    if (part[n] && (n >= all.size() || !all[n])) return false;
  }
  return true;
}

}  // namespace

/// Operands that meet may name one size differently, and then a guard says that they are equal.
const Indices& SplitFinder::sizes_equal_to(const Dim& size) {
  const auto known = std::ranges::find(equals_, size, [](const Indices& list) { return list[0]; });
  return known != equals_.end() ? *known : equals_.emplace_back(trace_.sizes_equal_to(size));
}

InputSet SplitFinder::inputs_of(const Value& x) {
  if (lineage_of(x).empty()) return {};
  const Values& all = trace_.inputs();
  InputSet inputs = lineage_of(x)[0];
  inputs.resize(std::min(inputs.size(), all.size()));  // x may be another builder's.
  for (size_t n = 0; n < inputs.size(); ++n) {
    if (!inputs[n]) continue;
    inputs[n] = all[n].rank() > 0 &&
                (all[n].dim(0) == x.dim(0) || contains(sizes_equal_to(x.dim(0)), all[n].dim(0)));
  }
  return inputs;
}

Split SplitFinder::names_of(const InputSet& inputs) const {
  Split names;
  for (size_t n = 0; n < inputs.size(); ++n) {
    if (inputs[n]) names.push_back(as<Input>(trace_.inputs()[n])->name);
  }
  return names;
}

Split SplitFinder::split_of(const Values& values) {
  InputSet inputs;
  for (const Value& x : values) unite(inputs, inputs_of(x));
  return names_of(inputs);
}

std::vector<Split> SplitFinder::meetings(const Graph& graph) {
  std::vector<Split> splits;
  std::vector<InputSet> seen;
  const auto is_new = [&](const InputSet& inputs) {
    return std::count(inputs.begin(), inputs.end(), true) > 1 &&
           std::ranges::none_of(seen, [&](const InputSet& all) { return covers(all, inputs); });
  };
  const std::vector<NodePtr> nodes = graph.nodes();
  // From the end, where the sets are largest and cover the others.
  for (const NodePtr& node : std::views::reverse(nodes)) {
    if (const auto* op = std::get_if<Input>(&node->op); op != nullptr && op->split.size() > 1)
      splits.push_back(op->split);
    for (const Value& x : results_of(node)) {
      if (lineage_of(x).empty() || !is_new(lineage_of(x)[0])) continue;
      if (InputSet inputs = inputs_of(x); is_new(inputs))
        splits.push_back(names_of(seen.emplace_back(std::move(inputs))));
    }
  }
  return splits;
}

const Tensor* ragged_among(const Split& split, const Tensors& inputs) {
  for (const std::string& name : split) {
    const auto given = inputs.find(name);
    if (given != inputs.end() && !given->second.offsets().empty()) return &given->second;
  }
  return nullptr;
}

}  // namespace cinter::hlir
