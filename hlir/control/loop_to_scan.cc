#include <unordered_set>

#include "hlir/control/counted.h"
#include "hlir/control/lists.h"
#include "hlir/ops/batcher.h"
#include "hlir/ops/scan.h"
#include "hlir/passes/simplify.h"
#include "lang/loops/module.h"

namespace cinter::hlir {
namespace {

/// A step's gather is done for all steps at once if it has no more elements than this. Its products
/// can then be hoisted too, at the price of keeping all those rows.
constexpr double kMaxGatheredAhead = 1 << 16;
/// A scan cannot be cancelled, so without inputs to bound it, it must be short.
constexpr int64_t kMaxFixedSteps = 1 << 20;

/// Whether the node is or hides a check, other than one that constants pass.
bool may_fail(const NodePtr& node) {
  const Value x(node);
  if (const auto* named = as<Named>(x)) {
    const auto is_operand = [&](const Value& y) { return contains(node->operands, y); };
    return std::ranges::any_of(nodes_behind(named->op->expand(node->operands), is_operand),
                               may_fail);
  }
  if (as<Check>(x) == nullptr) return false;
  return !node->is_static || !is_constant(fold_constants({{}, {{"", x}}}).outputs[0].value);
}

/// Sorts the nodes of a body by what they depend on.
class Step {
 public:
  Step(const Values& results, const Values& states, Dim counter, bool may_not_run)
      : recurrent_(states.begin(), states.end()),
        counter_(std::move(counter)),
        may_not_run_(may_not_run) {
    for (const NodePtr& node : nodes_behind(results)) fits = fits && visit(node);
    nodes_behind(results, [&](const Value& x) {
      if (is_input(x) && !contains(inputs, x)) inputs.push_back(x);
      return is_input(x);
    });
  }

  bool fits = true;
  /// What depends on the counter alone, and is better read by rows.
  Values inputs;

 private:
  bool counts(const Value& x) const { return lang::mentions(indices_in(x.node()->op), counter_); }

  bool is_input(const Value& x) const {
    const bool gathers = as<Gather>(x) != nullptr &&
                         lang::estimate(element_count(x), lang::kTypicalSize) <= kMaxGatheredAhead;
    return timed_.contains(x) && (gathers || counts(x));
  }

  /// Returns whether a step can hold it.
  bool visit(const NodePtr& node) {
    const Value x(node);
    const auto reads = [&](const std::unordered_set<Value>& set) {
      return std::ranges::any_of(node->operands, [&](const Value& y) { return set.contains(y); });
    };
    if (lang::mentions(x.shape(), counter_)) return false;
    if (reads(recurrent_)) {
      recurrent_.insert(x);
      // A scan would copy all of a state in which a loop changes only a few elements.
      if (counts(x) || (as<Scatter>(x) && recurrent_.contains(operand(x, 0)))) return false;
    } else if (counts(x) || reads(timed_)) {
      timed_.insert(x);
    } else {
      // It is computed before the scan, even if that has no steps.
      return !may_not_run_ || !may_fail(node);
    }
    return !calls_routine(x) && !as<Scan>(x) && !(as<Check>(x) && counts(x));
  }

  std::unordered_set<Value> recurrent_, timed_;
  Dim counter_;
  bool may_not_run_;
};

/// The axis along which `next` appends to `state`, if that is all that it does.
std::optional<int> appended_axis(const Value& state, const Value& next) {
  const auto* op = as<Concat>(next);
  return op != nullptr && operand(next, 0) == state ? std::optional(op->axis) : std::nullopt;
}

}  // namespace

std::optional<Values> as_scan(const Graph& body, const Values& initial, const Dim& counter,
                              const Dim& trips) {
  // A state that is only appended to becomes an output.
  std::vector<std::optional<int>> axes;
  Values states, starts, next, outputs;
  for (size_t n = 0; n < initial.size(); ++n) {
    const Value &state = body.inputs[n], &result = body.outputs[n].value;
    if (const auto axis = axes.emplace_back(appended_axis(state, result))) {
      const Values& pieces = result.node()->operands;
      outputs.push_back(concat({pieces.begin() + 1, pieces.end()}, *axis));
    } else {
      if (state.shape() != initial[n].shape()) return std::nullopt;
      states.push_back(state);
      starts.push_back(unsqueeze(initial[n], {0}));
      next.push_back(result);
    }
  }
  append(next, outputs);
  next = expand_dependents(next, [&](const NodePtr& node) {
    return contains(states, Value(node)) || lang::mentions(indices_in(node->op), counter);
  });
  const Step step(next, states, counter, !lang::provably_less(0, trips));
  const bool is_bounded =
      (!lang::is_computed(trips) && trips.constant().value_or(0) <= kMaxFixedSteps) ||
      std::ranges::any_of(step.inputs, [](const Value& x) { return !as<Iota>(behind_views(x)); });
  Values arguments = states;
  append(arguments, step.inputs);
  if (!step.fits || !is_bounded || arguments.empty()) return std::nullopt;

  const auto advance = [&](const StepInputs& given) {
    Values rows = given.states;
    append(rows, given.inputs);
    const Values all = for_each_row(rows, [&](const Values& row) {
      std::unordered_map<Value, Value> own;
      for (size_t n = 0; n < row.size(); ++n) own[arguments[n]] = row[n];
      return replace(next, std::move(own));
    });
    const auto boundary = all.begin() + std::ssize(states);
    return StepResults{{all.begin(), boundary}, {boundary, all.end()}};
  };
  const StepResults scanned = scan(Sequences::dense(trips, 1), {Direction::forward},
                                   for_each_count(step.inputs, counter, trips), starts, advance);
  Values results;
  auto state = scanned.states.begin(), output = scanned.outputs.begin();
  for (const std::optional<int>& axis : axes) {
    results.push_back(
        axis ? concat({initial[results.size()], list_concat(list_of_slices(*output++, 0), *axis)},
                      *axis)
             : pick(*state++, 0, 0));
  }
  return results;
}

}  // namespace cinter::hlir
