// The pattern passes, which fuse named ops under Paddle's pass names.
#pragma once

#include "cinter/passes.h"
#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// What a pattern may ask about the rest of the graph.
class Uses {
 public:
  explicit Uses(Graph graph) : graph_(std::move(graph)) {}

  /// How many operands and outputs `x` is.
  int count(const Value& x) const;
  /// Whether nothing else reads or fetches `x`, so that a fusion may remove it.
  bool is_single(const Value& x) const { return count(x) == 1; }
  void inherit(const Value& before, const Value& after);

 private:
  /// Counts when first asked, since most passes find nothing to ask about.
  std::unordered_map<Value, int>& counts() const;

  Graph graph_;
  mutable std::optional<std::unordered_map<Value, int>> counts_;
};

/// For each of Paddle's ops, how many times its definition has changed. 0 where it is left out.
using OpVersions = std::map<std::string, int>;

/// Those of the definitions that this build implements.
const OpVersions& implemented_op_versions();

struct PatternPass {
  std::string name;
  /// Looks at the value that a match would replace.
  std::function<Rewrite(const Value& root, const Uses& uses)> pattern;
  /// The newest version of each op that it knows.
  OpVersions understands;
  std::vector<std::string> other_names = {};

  /// Why it must leave a model with these versions alone, if it must.
  std::optional<Declined> objection_to(const OpVersions& versions) const;
};

/// The built-in ones, in the order in which they run.
const std::vector<PatternPass>& pattern_passes();
/// Null for an unknown name.
const PatternPass* find_pattern_pass(const std::string& name);

/// One match, for `cinter explain`.
struct PassEvent {
  std::string pass;
  /// The model's node at the root of the match.
  std::string where;
  /// Empty if it fired.
  std::string declined_because;
};

Graph run_pattern_passes(Graph graph, const std::vector<PatternPass>& passes,
                         const OpVersions& versions, std::vector<PassEvent>& events);

// In fuse_conv.cc.
Rewrite fuse_conv_batch_norm(const Value& root, const Uses& uses);

// In fuse_fc.cc.
Rewrite fuse_fc(const Value& root, const Uses& uses);
Rewrite fuse_fc_activation(const Value& root, const Uses& uses);

// In fuse_gru.cc.
Rewrite fuse_fc_gru(const Value& root, const Uses& uses);
Rewrite fuse_mul_gru(const Value& root, const Uses& uses);
Rewrite fuse_multi_gru(const Value& root, const Uses& uses);
Rewrite fuse_multi_gru_layers(const Value& root, const Uses& uses);

}  // namespace cinter::hlir
