#include "hlir/fusion/stored.h"

#include "hlir/fusion/channels.h"
#include "hlir/ops/custom.h"
#include "hlir/tracing/stacking.h"

namespace cinter::hlir {
namespace {

/// Bounds on one fused expression, which keep compile time linear and accumulators in registers.
constexpr int kMaxDepth = 48;
constexpr size_t kMaxCopies = 8;
constexpr int kMaxContractions = 6;
/// Contractions of different values share no load, so more than a cell's two only shrink the tile.
constexpr size_t kMaxFactors = 2;
/// For many streams a tall tile gains more than fusion does, and needs the registers.
constexpr int kMaxStackedContractions = 3;
constexpr int kMaxFreeOps = 8;
constexpr int64_t kLongSide = 256;
/// A scan computes products for one sequence at a time, which needs the rows to fill some tiles.
constexpr int64_t kStepsForProducts = 16;

/// A stage's wish for elements of a value.
struct Demand {
  /// The stage, or -1 for a reader that cannot compute elements itself.
  int stage;
  Indices at;
  /// How many times it would be evaluated.
  Index count;
  int depth = 0;
  /// Inside a reduction or at a position that data decides, where there is no register tile.
  bool buried = false;
};

/// Whether a position holds a division that no split of a loop removes. It then has no strides, so
/// weights could not be packed along it.
bool divides_unevenly(const Indices& at) {
  return lang::any_atom(at, [](const lang::Atom& atom) {
    if (atom->kind != lang::AtomNode::Kind::quotient) return false;
    const Index count = lang::upper_bound(atom->a) + 1;
    return !atom->b.constant() || !count.constant() || count % atom->b != 0 ||
           lang::offset_of(atom->a) % lang::offset_of(atom->b) != 0;
  });
}

/// Whether it is one of the few maps that follow a product of integers.
bool rescales_sums(Value x) {
  for (int maps = 0; maps < kMaxFreeOps && as<Map>(x) != nullptr; ++maps) x = Value(operand(x, 0));
  return as<Contraction>(x) != nullptr && as<Contraction>(x)->accumulator;
}

class Fuser {
 public:
  Fuser(const std::vector<NodePtr>& nodes, std::unordered_set<Value> stored)
      : stored_(std::move(stored)) {
    for (const NodePtr& node : nodes) {
      note_if_free(node);
      note_if_packed(node);
      note_if_mask(node);
    }
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) visit(*node);
  }

  std::unordered_set<Value> result() && { return std::move(stored_); }

 private:
  /// A few ops on positions and scalars cost less than a load.
  void note_if_free(const NodePtr& node) {
    const Value x(node);
    if (as<Iota>(x) != nullptr || (as<Constant>(x) != nullptr && uniform_value(x)))
      free_ops_[x] = 0;
    if (as<Map>(x) == nullptr && as<Reindex>(x) == nullptr) return;
    int ops = as<Map>(x) != nullptr ? 1 : 0;
    for (const Value& each : node->operands) {
      if (!free_ops_.contains(each)) return;
      ops += free_ops_[each];
    }
    if (ops <= kMaxFreeOps) free_ops_[x] = ops;
  }

  /// A large matrix that a few plain ops make of its rows' and its columns' values, as an attention
  /// mask is. Each head does better to compute it again than to give it quadratic memory.
  void note_if_mask(const NodePtr& node) {
    const Value x(node);
    if (as<Reindex>(x) != nullptr && masks_.contains(operand(x, 0))) {
      masks_[x] = masks_[operand(x, 0)];
      return;
    }
    const auto is_long = [](const Dim& dim) {
      return dim.constant().value_or(kLongSide) >= kLongSide;
    };
    if (as<Map>(x) == nullptr || x.rank() < 2 || !is_long(x.dim(-1)) || !is_long(x.dim(-2)) ||
        is_costly(as<Map>(x)->op)) {
      return;
    }
    const Indices at = coordinates(x.shape());
    int ops = 1;
    for (const Value& each : node->operands) {
      const auto* view = as<Reindex>(each);
      const bool is_spread = view != nullptr && (!lang::mentions(view->map.indices, at.back()) ||
                                                 !lang::mentions(view->map.indices, at.end()[-2]));
      if (!is_spread && !free_ops_.contains(each) && !masks_.contains(each)) return;
      ops += masks_.contains(each) ? masks_[each] : 0;
    }
    if (ops <= kMaxFreeOps) masks_[x] = ops;
  }

  /// Packed weights are widened by each reader, however many there are.
  void note_if_packed(const NodePtr& node) {
    const Value x(node);
    if (as<Map>(x) == nullptr && as<Reindex>(x) == nullptr) return;
    bool is_packed = as<Map>(x) != nullptr && as<Map>(x)->unpacks;
    for (const Value& each : node->operands) {
      if (!packed_.contains(each) && !is_constant(each) && !free_ops_.contains(each)) return;
      is_packed = is_packed || packed_.contains(each);
    }
    if (is_packed) packed_.insert(x);
  }

  void visit(const NodePtr& node) {
    const Value x(node);
    if (as<Scan>(x) || calls_routine(x) || scheduled_op(x)) {
      for (const Value& result : results_of(node)) stored_.insert(result);
      if (as<Scan>(x) != nullptr) return visit_scan(*as<Scan>(x), node->operands);
      if (const Custom* op = scheduled_op(x)) return visit_loops(op->definitions, node->operands);
      for (const Value& each : node->operands) demands_[each].push_back({.stage = -1});
      return;
    }
    if (node->operands.empty() || free_ops_.contains(x) || packed_.contains(x)) return;
    if (as<Concat>(x) || as<Scatter>(x)) {
      // Each part is a stage that writes in place. A scatter's positions go with its updates.
      stored_.insert(x);
      for (size_t n = 0; n < node->operands.size(); ++n) {
        if (as<Scatter>(x) != nullptr ? n < 2 : n == 0 || !is_joint(x)) ++stages_;
        Demand part = whole(node->operands[n]);
        part.buried =
            is_joint(x) || (as<Scatter>(x) != nullptr && n > 0 && !as<Scatter>(x)->unique);
        add(node->operands[n], std::move(part));
      }
      return;
    }
    std::vector<Demand> demands = std::move(demands_[x]);
    if (stored_.contains(x) || !can_fuse(x, demands)) {
      stored_.insert(x);
      ++stages_;
      demands = {whole(x)};
    }
    for (const Demand& demand : demands) pass_on(x, demand);
  }

  void visit_scan(const Scan& scan, const Values& operands) {
    const ScanOperands given = ScanOperands::of(scan, operands);
    const std::optional<Channels> channels = channels_of(scan, given);
    Values in_memory = operands;
    ++stages_;
    for (const auto& [parameter, x] : given.inputs) {
      if (!channels || !channels->streamed.contains(parameter)) continue;
      in_memory.erase(std::ranges::find(in_memory, x));
      Demand rows = whole(x);
      rows.buried = scan.steps.constant().value_or(kStepsForProducts) < kStepsForProducts;
      add(x, std::move(rows));
    }
    for (const Value& x : in_memory) demands_[x].push_back({.stage = -1});
  }

  /// Of an operator's own schedule, which has no tile for a neighbour's product.
  void visit_loops(const lang::Definitions& definitions, const Values& operands) {
    for (const lang::Stage& stage : definitions.plain) {
      ++stages_;
      for (const auto& [load, around] : reads_of(stage)) {
        const auto input = std::ranges::find(definitions.inputs, load.buffer);
        if (input == definitions.inputs.end()) continue;
        const Index count =
            lang::product(stage.stores[0].buffer.shape()) * lang::product(extents_of(around));
        add(operands[input - definitions.inputs.begin()], {stages_, load.indices, count, 0, true});
      }
    }
  }

  Demand whole(const Value& x) const { return {stages_, coordinates(x.shape()), element_count(x)}; }

  bool can_fuse(const Value& x, const std::vector<Demand>& demands) {
    const auto any = [&](auto test) { return std::ranges::any_of(demands, test); };
    if (any([](const Demand& d) { return is_intricate(d.at) || d.depth > 2 * kMaxDepth; }))
      return false;
    if (as<Reindex>(x) != nullptr) return true;
    if (as<Check>(x) != nullptr || demands.size() > kMaxCopies) return false;
    if (any([](const Demand& d) { return d.stage < 0 || d.depth > kMaxDepth; })) return false;
    const auto is_crowded = [&](const Demand& d) {
      const Values& others = factors_[d.stage];
      std::unordered_set<Value> distinct(others.begin(), others.end());
      distinct.insert(behind_views(operand(x, 0)));
      const bool is_stacked = counts_streams(element_count(x));
      return d.buried ||
             std::ssize(others) >= (is_stacked ? kMaxStackedContractions : kMaxContractions) ||
             distinct.size() > (is_stacked ? 1 : kMaxFactors) || divides_unevenly(d.at);
    };
    if (as<Contraction>(x) != nullptr && any(is_crowded)) return false;
    // Integer sums are rescaled by column, which such a reader would have to gather.
    if (rescales_sums(x) && any([](const Demand& d) { return divides_unevenly(d.at); }))
      return false;
    if (masks_.contains(x)) return true;
    Index evaluations;
    for (const Demand& demand : demands) evaluations = evaluations + demand.count;
    return lang::provably_nonnegative(element_count(x) - evaluations);
  }

  void pass_on(const Value& x, const Demand& demand) {
    const Values& operands = x.node()->operands;
    if (demand.stage < 0) return add(operands[0], demand);
    if (as<Contraction>(x) != nullptr) factors_[demand.stage].push_back(behind_views(operands[0]));
    Indices unknown;
    for (size_t n = 1; as<Gather>(x) != nullptr && n < operands.size(); ++n)
      unknown.push_back(lang::variable("data"));
    const auto [at, reduced] = operand_reads(*x.node(), demand.at, unknown);
    Index count = demand.count;
    for (const lang::Axis& axis : reduced) count = count * axis.extent();
    const bool buried = demand.buried || !reduced.empty() || !unknown.empty();
    for (size_t n = 0; n < operands.size(); ++n)
      add(operands[n], {demand.stage, at[n], count, demand.depth + 1, buried});
  }

  void add(const Value& x, Demand demand) {
    std::vector<Demand>& all = demands_[x];
    const auto same = std::ranges::find_if(all, [&](const Demand& other) {
      return other.stage == demand.stage && other.at == demand.at && other.count == demand.count;
    });
    if (same == all.end()) return all.push_back(std::move(demand));
    same->depth = std::max(same->depth, demand.depth);
    same->buried = same->buried || demand.buried;
  }

  std::unordered_set<Value> stored_, packed_;
  std::unordered_map<Value, std::vector<Demand>> demands_;
  /// With the ops that each takes.
  std::unordered_map<Value, int> free_ops_, masks_;
  /// For each stage, the left factor of each of its contractions.
  std::map<int, Values> factors_;
  int stages_ = 0;
};

}  // namespace

OperandReads operand_reads(const Node& node, const Indices& at, const Indices& lookups) {
  OperandReads reads{std::vector<Indices>(node.operands.size(), at), {}};
  const auto over = [&](const Dim& extent) -> Index {
    if (extent == 1) return 0;
    const size_t n = reads.reduced.size();
    return reads.reduced.emplace_back(n == 0 ? "k" : fmt::format("k{}", n), extent);
  };
  std::visit(Overloaded{[&](const Reindex& op) { reads.at[0] = op.map.apply(at); },
                        [&](const Gather& op) { reads.at[0] = op.map.apply(at, lookups); },
                        [&](const Reduce& op) {
                          for (const int axis : op.axes) {
                            reads.at[0].insert(reads.at[0].begin() + axis,
                                               over(node.operands[0].dim(axis)));
                          }
                        },
                        [&](const Contraction& op) {
                          std::map<char, Index> bound;
                          for (size_t d = 0; d < at.size(); ++d) bound[op.result[d]] = at[d];
                          for (const size_t n : {0, 1}) {
                            reads.at[n].clear();
                            for (const char label : n == 0 ? op.left : op.right) {
                              const Dim& extent = node.operands[n].shape()[reads.at[n].size()];
                              if (!bound.contains(label)) bound[label] = over(extent);
                              reads.at[n].push_back(bound[label]);
                            }
                          }
                        },
                        [](const auto&) {}},
             node.op);
  return reads;
}

std::unordered_set<Value> choose_stored(const std::vector<NodePtr>& nodes,
                                        std::unordered_set<Value> stored) {
  return Fuser(nodes, std::move(stored)).result();
}

Values stored_in_step(const Values& results) {
  const std::vector<NodePtr> nodes = nodes_behind(results);
  std::unordered_set<Value> stored;
  for (const Value& x : results) stored.insert(behind_views(x));
  stored = choose_stored(nodes, std::move(stored));
  Values in_order = transformed(nodes, [](const NodePtr& node) { return Value(node); });
  std::erase_if(in_order, [&](const Value& x) { return !stored.contains(x) || as<Input>(x); });
  return in_order;
}

}  // namespace cinter::hlir
