#include "hlir/passes/patterns.h"

#include <unordered_set>

#include "hlir/graph/rewrite.h"

namespace cinter::hlir {
namespace {

Graph run(const PatternPass& pass, Graph graph, const OpVersions& versions,
          std::vector<PassEvent>& events) {
  const std::optional<Declined> objection = pass.objection_to(versions);
  Uses uses(graph);
  std::vector<std::pair<NodePtr, PassEvent>> matches;
  const auto rule = [&](const NodePtr& node) -> Values {
    if (node->types.size() != 1) return {};
    Rewrite outcome = pass.pattern(Value(node), uses);
    if (std::holds_alternative<NoMatch>(outcome)) return {};
    if (objection) outcome = *objection;
    const auto* declined = std::get_if<Declined>(&outcome);
    matches.push_back({node,
                       {pass.name, node->origin ? node->origin->str() : describe(node->op),
                        declined != nullptr ? declined->reason : ""}});
    if (declined != nullptr) return {};
    CINTER_ASSERT(type_of(std::get<Value>(outcome)) == node->types[0]);
    return {std::get<Value>(outcome)};
  };
  graph = rewrite(std::move(graph), rule,
                  [&](const Value& before, const Value& after) { uses.inherit(before, after); });
  if (matches.empty()) return graph;
  // A near miss that became part of a larger match, as sigmoid does of swish, is no news.
  const std::vector<NodePtr> nodes = graph.nodes();
  const std::unordered_set<NodePtr> left(nodes.begin(), nodes.end());
  for (auto& [root, event] : matches) {
    if (event.declined_because.empty() || left.contains(root)) events.push_back(std::move(event));
  }
  return graph;
}

OpVersions with(OpVersions versions, const OpVersions& more) {
  versions.insert(more.begin(), more.end());
  return versions;
}

}  // namespace

int Uses::count(const Value& x) const { return counts().contains(x) ? counts().at(x) : 0; }

void Uses::inherit(const Value& before, const Value& after) { counts()[after] += count(before); }

std::unordered_map<Value, int>& Uses::counts() const {
  if (!counts_) counts_ = count_uses(graph_);
  return *counts_;
}

std::optional<Declined> PatternPass::objection_to(const OpVersions& versions) const {
  for (const auto& [op, newest] : understands) {
    if (const auto found = versions.find(op); found != versions.end() && found->second > newest) {
      return Declined{fmt::format("the model has version {} of {}, and the pass knows only {}",
                                  found->second, op, newest)};
    }
  }
  return std::nullopt;
}

const OpVersions& implemented_op_versions() {
  static const OpVersions kVersions = {{"batch_norm", 1},      {"conv2d", 1},     {"clip", 1},
                                       {"elementwise_add", 1}, {"fusion_gru", 1}, {"matmul", 1},
                                       {"leaky_relu", 1},      {"mish", 1}};
  return kVersions;
}

const std::vector<PatternPass>& pattern_passes() {
  static const OpVersions kProducts = {{"mul", 0}, {"matmul", 1}, {"matmul_v2", 0}};
  static const OpVersions kLayers = with(kProducts, {{"elementwise_add", 1}, {"fc", 0}});
  static const OpVersions kGrus = {{"gru", 0}, {"fusion_gru", 1}};
  static const OpVersions kActivations = {
      {"abs", 0},        {"clip", 1},  {"gelu", 0}, {"hard_sigmoid", 0}, {"hard_swish", 0},
      {"leaky_relu", 1}, {"mish", 1},  {"relu", 0}, {"relu6", 0},        {"sigmoid", 0},
      {"sqrt", 0},       {"swish", 0}, {"tanh", 0}};
  // The GRU passes come first, as in Paddle, so that their products are not made into an fc.
  static const std::vector<PatternPass> kPasses = {
      {"fc_gru_fuse_pass", fuse_fc_gru, with(kLayers, kGrus)},
      {"mul_gru_fuse_pass", fuse_mul_gru, with(kProducts, kGrus)},
      {"multi_gru_fuse_pass", fuse_multi_gru, {{"concat", 0}, {"fusion_gru", 1}}},
      {"multi_gru_seq_fuse_pass", fuse_multi_gru_layers, {{"multi_gru", 0}}},
      {"conv_bn_fuse_pass", fuse_conv_batch_norm, {{"conv2d", 1}, {"batch_norm", 1}}},
      {"fc_fuse_pass", fuse_fc, with(kLayers, {{"relu", 0}})},
      {"fc_act_onednn_fuse_pass",
       fuse_fc_activation,
       with(kActivations, {{"fc", 0}}),
       {"fc_act_mkldnn_fuse_pass"}},
  };
  return kPasses;
}

const PatternPass* find_pattern_pass(const std::string& name) {
  for (const PatternPass& pass : pattern_passes()) {
    if (name == pass.name || contains(pass.other_names, name)) return &pass;
  }
  return nullptr;
}

Graph run_pattern_passes(Graph graph, const std::vector<PatternPass>& passes,
                         const OpVersions& versions, std::vector<PassEvent>& events) {
  for (const PatternPass& pass : passes) graph = run(pass, std::move(graph), versions, events);
  return graph;
}

}  // namespace cinter::hlir
