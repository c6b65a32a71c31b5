#include "hlir/passes/patterns.h"

#include "hlir/rewrite.h"

namespace cinter::hlir {
namespace {

bool answers_to(const PatternPass& pass, const std::string& name) {
  return name == pass.name || contains(pass.other_names, name);
}

Graph run(const PatternPass& pass, Graph graph, std::vector<PassEvent>& events) {
  Uses uses(graph);
  const auto rule = [&](const NodePtr& node) -> Values {
    if (node->types.size() != 1) return {};
    const Rewrite outcome = pass.pattern(Value(node), uses);
    if (std::holds_alternative<NoMatch>(outcome)) return {};
    const auto* declined = std::get_if<Declined>(&outcome);
    events.push_back({pass.name, node->origin ? node->origin->str() : describe(node->op),
                      declined != nullptr ? declined->reason : ""});
    if (declined != nullptr) return {};
    CINTER_ASSERT(type_of(std::get<Value>(outcome)) == node->types[0]);
    return {std::get<Value>(outcome)};
  };
  return rewrite(std::move(graph), rule,
                 [&](const Value& before, const Value& after) { uses.inherit(before, after); });
}

}  // namespace

void Uses::inherit(const Value& before, const Value& after) {
  if (before != after) counts_[after] += counts_[before];
}

const std::vector<PatternPass>& pattern_passes() {
  // The GRU passes come first, because `fc_fuse_pass` would take the products that they need.
  static const std::vector<PatternPass> kPasses = {
      {"fc_gru_fuse_pass", fuse_fc_gru},
      {"mul_gru_fuse_pass", fuse_mul_gru},
      {"multi_gru_fuse_pass", fuse_multi_gru},
      {"multi_gru_seq_fuse_pass", fuse_multi_gru_layers},
      {"conv_bn_fuse_pass", fuse_conv_batch_norm},
      {"fc_fuse_pass", fuse_fc},
      {"fc_act_onednn_fuse_pass", fuse_fc_activation, {"fc_act_mkldnn_fuse_pass"}},
  };
  return kPasses;
}

Graph run_pattern_passes(Graph graph, const std::optional<std::vector<std::string>>& selection,
                         std::vector<PassEvent>& events) {
  const auto& passes = pattern_passes();
  for (const std::string& name : selection.value_or(std::vector<std::string>{})) {
    if (std::ranges::none_of(passes,
                             [&](const PatternPass& pass) { return answers_to(pass, name); })) {
      fail<InputError>(
          "unknown pass \"{}\"; the passes are {}", name,
          join(transformed(passes, [](const PatternPass& pass) { return pass.name; })));
    }
  }
  for (const PatternPass& pass : passes) {
    const auto names_it = [&](const std::string& name) { return answers_to(pass, name); };
    if (!selection || std::ranges::any_of(*selection, names_it))
      graph = run(pass, std::move(graph), events);
  }
  return graph;
}

}  // namespace cinter::hlir
