#include "hlir/gradients/gradients.h"

#include <unordered_set>
#include <utility>

#include "hlir/gradients/rules.h"
#include "hlir/graph/rewrite.h"

namespace cinter::hlir {
namespace {

bool is_differentiable(const Value& x) { return x && is_float(x.dtype()); }

/// Whether the integers `x` are the order of something that varies.
bool is_order_of(const Value& x, const std::unordered_set<Value>& varies) {
  const Value& source = behind_views(x);
  return as<Sort>(source) != nullptr && varies.contains(operand(source, 0));
}

/// `seeds` has an entry for each result of the node, which is absent if nothing came back to it.
Values shares_of(const NodePtr& node, const Values& seeds) {
  if (const auto* named = std::get_if<Named>(&node->op)) {
    return pull_back([&](const Values& operands) { return named->op->expand(operands); },
                     node->operands, seeds);
  }
  return std::holds_alternative<Scan>(node->op) ? shares_through_time(node, seeds)
                                                : primitive_shares(node, seeds[0]);
}

/// The values among `nodes` that change with `inputs`.
std::unordered_set<Value> varying(const std::vector<NodePtr>& nodes, const Values& inputs) {
  std::unordered_set<Value> found(inputs.begin(), inputs.end());
  for (const NodePtr& node : nodes) {
    if (std::ranges::none_of(node->operands, [&](const Value& x) { return found.contains(x); }))
      continue;
    for (const Value& result : results_of(node)) {
      if (is_differentiable(result)) found.insert(result);
    }
  }
  return found;
}

Values propagate(const Values& outputs, const Values& inputs, const Values& seeds) {
  const std::vector<NodePtr> nodes = nodes_behind(outputs);
  const std::unordered_set<Value> varies = varying(nodes, inputs);
  std::unordered_map<Value, Value> totals;
  const auto credit = [&](const Value& x, const Value& share) {
    if (!share || !varies.contains(x)) return;
    CINTER_ASSERT(type_of(share) == type_of(x));
    Value& total = totals[x];
    total = total ? add_shares(total, share) : share;
  };
  for (size_t n = 0; n < outputs.size(); ++n) credit(outputs[n], seeds[n]);
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Values& operands = (*node)->operands;
    const Values arrived =
        transformed(results_of(*node), [&](const Value& y) { return totals[y]; });
    if (arrived == Values(arrived.size()) ||
        std::ranges::none_of(operands, [&](const Value& x) { return varies.contains(x); })) {
      continue;
    }
    try {
      if (std::ranges::any_of(operands, [&](const Value& x) { return is_order_of(x, varies); }))
        fail<UnsupportedError>("there is no gradient through a sort yet");
      const Values shares = shares_of(*node, arrived);
      for (size_t n = 0; n < shares.size(); ++n) credit(operands[n], shares[n]);
    } catch (const UnsupportedError&) {
      if ((*node)->origin == OriginScope::current() || !(*node)->origin) throw;
      rethrow_in((*node)->origin->str());
    }
  }
  return transformed(inputs, [&](const Value& x) { return totals[x] ? totals[x] : zeros_like(x); });
}

/// Views of views are composed, so another way to what `view` shows may or may not have led through
/// it.
void require_only_way(const Value& view, const Values& outputs) {
  const Value& shown = operand(view, 0);
  const auto reads_it = [&](const NodePtr& node) { return contains(node->operands, shown); };
  if (contains(outputs, shown) ||
      std::ranges::any_of(nodes_behind(outputs, [&](const Value& x) { return x == view; }),
                          reads_it)) {
    fail<UnsupportedError>(
        "{} is a view, such as a reshape or a fill, of a value that is also read another way; ask "
        "for that value",
        view);
  }
}

Value fitted_seed(const Value& seed, const Value& output) {
  require_float(seed, "a seed");
  return cast(conform(seed, output.shape(), "a seed"), output.dtype());
}

}  // namespace

Values gradients(const Values& outputs, const Values& inputs, const Values& seeds) {
  if (!seeds.empty() && seeds.size() != outputs.size())
    fail<ShapeError>("there are {} seeds for {} outputs", seeds.size(), outputs.size());
  for (const Value& x : inputs) {
    require_float(x, "a gradient");
    if (as<Reindex>(x) != nullptr) require_only_way(x, outputs);
  }
  Values starts;
  for (const Value& y : outputs) {
    require_float(y, "a gradient");
    starts.push_back(seeds.empty() ? full(y.shape(), Scalar(1).cast(y.dtype()))
                                   : fitted_seed(seeds[starts.size()], y));
  }
  Values found = propagate(outputs, inputs, starts);
  for (size_t n = 0; n < found.size(); ++n) found[n] = with_rows_of(found[n], inputs[n]);
  return found;
}

Values pull_back(const std::function<Values(const Values&)>& function, const Values& operands,
                 const Values& seeds) {
  // Stand-ins keep the operands apart, even if two are the same or one is a view of another.
  Values given = operands;
  Values stand_ins;
  std::unordered_map<Value, Value> originals;
  for (Value& x : given) {
    if (!is_differentiable(x)) continue;
    stand_ins.push_back(make(Input{"", type_of(x)}, {}));
    originals[stand_ins.back()] = std::exchange(x, stand_ins.back());
  }
  const Values outputs = function(given);
  Values starts;
  for (const Value& seed : seeds)
    starts.push_back(seed ? fitted_seed(seed, outputs.at(starts.size())) : seed);
  const Values found = replace(propagate(outputs, stand_ins, starts), std::move(originals));
  auto next = found.begin();
  return transformed(operands,
                     [&](const Value& x) { return is_differentiable(x) ? *next++ : Value(); });
}

}  // namespace cinter::hlir
