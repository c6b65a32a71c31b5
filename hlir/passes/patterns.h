// The pattern passes, which fuse named ops under Paddle's pass names.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "hlir/graph.h"

namespace cinter::hlir {

/// What a pattern may ask about the rest of the graph.
class Uses {
 public:
  explicit Uses(const Graph& graph) : counts_(count_uses(graph)) {}

  /// Whether nothing else reads or fetches `x`, so that a fusion may remove it.
  bool is_single(const Value& x) const { return counts_.contains(x) && counts_.at(x) == 1; }
  void inherit(const Value& before, const Value& after);

 private:
  std::unordered_map<Value, int> counts_;
};

struct NoMatch {};
/// The form matched, but a condition did not hold.
struct Declined {
  std::string reason;
};
using Rewrite = std::variant<NoMatch, Declined, Value>;

struct PatternPass {
  std::string name;
  /// Looks at the value that a match would replace.
  Rewrite (*pattern)(const Value& root, const Uses& uses);
  std::vector<std::string> other_names = {};
};

/// All of them, in the order in which they run.
const std::vector<PatternPass>& pattern_passes();

/// One match, for `cinter explain`.
struct PassEvent {
  std::string pass;
  /// The model's node at the root of the match.
  std::string where;
  /// Empty if it fired.
  std::string declined_because;
};

/// Runs the passes that `selection` names, or all if it is unset. Throws for an unknown name.
Graph run_pattern_passes(Graph graph, const std::optional<std::vector<std::string>>& selection,
                         std::vector<PassEvent>& events);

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
