// Tracing a block: what its variables hold as its ops write them.
#pragma once

#include "frontend/import/paddle/node.h"
#include "hlir/control/lists.h"

namespace cinter::paddle {

/// What all blocks of one trace share.
struct Tracing {
  const formats::PaddleModel& model;
  frontend::Gaps gaps = {};
  /// The last item of some arrays, as a value that does not depend on the array.
  std::unordered_map<Value, Value> last_items = {};
};

/// Each holds a tensor or a list, or an optional of one if a run may have left it unset. All of
/// these skip the current op if a variable comes from an unsupported one.
class Variables {
 public:
  /// With the model's parameters and inputs.
  explicit Variables(Tracing& tracing);
  /// Sees these variables, but keeps its writes to itself, so a block can be traced again.
  Variables inner() const { return {tracing, this}; }

  void run(const formats::PaddleBlock& block);
  void set(const std::string& name, Value value) { states_[name] = {std::move(value)}; }

  /// A tensor or a list. A run fails if it is unset.
  Value read(const std::string& name) const;
  /// For a loop or a branch to pass on, whether it is set or not.
  Value carry(const std::string& name) const;

  Tracing& tracing;

 private:
  struct State {
    /// Absent if it comes from an op that is unsupported, or is scratch.
    Value value;
    /// The op that it is scratch of.
    std::string scratch_of = {};
  };

  Variables(Tracing& tracing, const Variables* outer) : tracing(tracing), outer_(outer) {}

  const State* state_of(const std::string& name) const;
  Value find(const std::string& name) const;
  void add(const formats::PaddleOp& op);
  Values results_of(const formats::PaddleOp& op, const Entry& entry) const;
  void assign(const formats::PaddleOp& op, const Entry& entry,
              const std::optional<Values>& results);

  const Variables* outer_ = nullptr;
  std::unordered_map<std::string, State> states_;
};

}  // namespace cinter::paddle
