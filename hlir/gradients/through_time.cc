// The gradient of a scan is a scan the other way, whose states are the gradients of the states.
//
// Its step holds only what that recurrence needs. All else, such as the gradient of a weight, is
// computed afterwards for all rows at once, as ordinary products.
#include <unordered_set>

#include "hlir/gradients/gradients.h"
#include "hlir/gradients/rules.h"
#include "hlir/ops/steps.h"

namespace cinter::hlir {
namespace {

using Bindings = std::vector<ScanOperands::Binding>;
using ValueSet = std::unordered_set<Value>;

/// The first members of `set` on the ways back from `roots`.
Values frontier(const Values& roots, const ValueSet& set) {
  Values found;
  const auto note = [&](const Value& x) {
    if (set.contains(x) && !contains(found, x)) found.push_back(x);
  };
  std::ranges::for_each(roots, note);
  for (const NodePtr& node : nodes_behind(roots, [&](const Value& x) { return set.contains(x); }))
    std::ranges::for_each(node->operands, note);
  return found;
}

class Reversal {
 public:
  Reversal(const NodePtr& node, const Values& seeds)
      : scan_(std::get<Scan>(node->op)),
        given_(ScanOperands::of(scan_, node->operands)),
        back_{given_.step, given_.inputs, {}, given_.invariants, given_.lengths} {
    Values results, starts;
    for (size_t n = 0; n < seeds.size(); ++n) {
      const Value& result = scan_.body->outputs[n].value;
      const bool is_state = n < scan_.states;
      if (!is_float(result.dtype()) || (!is_state && !seeds[n])) continue;
      results.push_back(result);
      starts.push_back(make(Input{"gradient", type_of(result)}, {}));
      (is_state ? back_.states : back_.inputs)
          .push_back({starts.back(), seeds[n] ? seeds[n] : zeros_like(Value(node, n))});
    }
    const Values parameters = floats_among(given_.all());
    const Values shares = gradients(results, parameters, starts);
    for (size_t n = 0; n < shares.size(); ++n) shares_[parameters[n]] = shares[n];
    run_forward(shares);
  }

  Values shares() && {
    const Values next = shares_of(floats_among(given_.states));
    Values others = floats_among(given_.inputs);
    append(others, floats_among(given_.invariants));
    const Values emitted = frontier(shares_of(others), recurrent_part(next));
    const Values results = run_backward(next, emitted);

    auto result = results.begin();
    for (const Value& state : floats_among(given_.states)) shares_[state] = *result++;
    Bindings by_row = back_.inputs;
    append(by_row, given_.invariants);
    for (const Value& x : emitted) by_row.push_back({x, *result++});
    const Values totals = over_rows(scan_, shares_of(others), by_row, scan_.rows);
    for (size_t n = 0; n < others.size(); ++n) shares_[others[n]] = totals[n];
    return transformed(given_.all(), [&](const auto& each) { return shares_[each.parameter]; });
  }

 private:
  static Values floats_among(const Bindings& bindings) {
    Values floats = transformed(bindings, std::mem_fn(&ScanOperands::Binding::parameter));
    std::erase_if(floats, [](const Value& x) { return !is_float(x.dtype()); });
    return floats;
  }

  Values shares_of(const Values& parameters) const {
    return transformed(parameters, [&](const Value& x) { return shares_.at(x); });
  }

  /// What the forward scan may keep for each row: its states, its sums, and what it makes of the
  /// step's number. The maps between those cost less to compute again than to store.
  ValueSet worth_keeping() const {
    ValueSet kept, numbered = {given_.step};
    for (const auto& state : given_.states) kept.insert(state.parameter);
    for (const NodePtr& node : scan_.body->nodes()) {
      const Value x(node);
      const bool counts =
          std::ranges::any_of(node->operands, [&](const Value& y) { return numbered.contains(y); });
      if (!lang::mentions(x.shape(), scan_.running)) {
        if (counts) numbered.insert(x);
      } else if (counts || as<Contraction>(x) != nullptr || as<Reduce>(x) != nullptr) {
        kept.insert(x);
      }
    }
    return kept;
  }

  /// It is the given scan with more outputs, and `share_common_subexpressions` makes the two one.
  void run_forward(const Values& shares) {
    ValueSet known = worth_keeping();
    known.insert(given_.step);
    const Values kept = frontier(shares, known);
    if (contains(kept, given_.step))
      fail<UnsupportedError>("there is no gradient through weights that change with the step yet");
    Values results = scan_.body->output_values();
    const size_t first = results.size();
    append(results, kept);
    results = rebuild_scan(scan_, given_, results);
    for (size_t n = 0; n < kept.size(); ++n) back_.inputs.push_back({kept[n], results[first + n]});
  }

  /// The values that lie between the reversed scan's states and their `next` values.
  ValueSet recurrent_part(const Values& next) const {
    ValueSet part;
    for (const auto& state : back_.states) part.insert(state.parameter);
    for (const NodePtr& node : nodes_behind(next)) {
      if (std::ranges::any_of(node->operands, [&](const Value& x) { return part.contains(x); }))
        part.emplace(node);
    }
    std::erase_if(part, [](const Value& x) { return as<Reindex>(x) != nullptr; });
    return part;
  }

  Values run_backward(Values next, const Values& emitted) const {
    if (next.empty()) return {};
    Scan reversed = scan_;
    for (Direction& each : reversed.directions)
      each = each == Direction::forward ? Direction::reverse : Direction::forward;
    append(next, emitted);
    return rebuild_scan(reversed, back_, next);
  }

  const Scan& scan_;
  const ScanOperands given_;
  ScanOperands back_;
  /// For each parameter: its share in one step, and at the end that of its operand.
  std::unordered_map<Value, Value> shares_;
};

}  // namespace

Values shares_through_time(const NodePtr& node, const Values& seeds) {
  // The products that need no state are then neither kept nor computed again.
  const auto hoisted = [&](const Values& operands) {
    return hoist_products(with_operands(node, operands)[0].node());
  };
  if (!hoist_products(node).empty()) return pull_back(hoisted, node->operands, seeds);
  return Reversal(node, seeds).shares();
}

}  // namespace cinter::hlir
