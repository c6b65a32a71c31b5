#include "hlir/fusion/channels.h"

#include "hlir/fusion/stored.h"
#include "lang/loops/module.h"

namespace cinter::hlir {
namespace {

/// Fewer would not fill a few vectors, and a smaller state is in L1 anyway.
constexpr int64_t kFewestChannels = 32, kSmallestState = 64;
/// Each block computes again what all of them share, so that must be no wider.
constexpr double kWidestShared = 256;

/// The elements for one sequence, and for one position in each of `groups`.
double width_of(const Value& x, std::span<const Division> groups = {}) {
  Shape shape = x.shape();
  for (const Division& group : groups) {
    if (const auto dim = group.dim_of(x)) shape[*dim] = 1;
  }
  return lang::estimate(lang::product(std::span(shape).subspan(std::min(x.rank(), 1))),
                        lang::kTypicalSize);
}

std::optional<int> place_of(const Index& index, const Indices& all) {
  const auto found = std::ranges::find(all, index);
  return found == all.end() ? std::nullopt : std::optional<int>(found - all.begin());
}

/// For each operand, where the element at `coordinates(x.shape())` reads it.
std::vector<Indices> reads_of(const Value& x) {
  const Indices lookups(x.node()->operands.size(), lang::variable("data"));
  return operand_reads(*x.node(), coordinates(x.shape()), lookups).at;
}

/// From the states on. False if an element of `x` reads another place in the division.
bool follow(const Value& x, Division& division) {
  const Values& operands = x.node()->operands;
  const std::vector<Indices> reads = reads_of(x);
  for (size_t n = 0; n < operands.size(); ++n) {
    const auto from = division.dim_of(operands[n]);
    if (!from) continue;
    const auto dim = place_of(reads[n][*from], coordinates(x.shape()));
    if (!dim || x.dim(*dim) != division.count || division.dim_of(x).value_or(*dim) != dim ||
        as<Scatter>(x) != nullptr) {
      return false;
    }
    division.dims[x] = *dim;
  }
  return true;
}

/// A value that needs no state is divided too, if each place reads only its own part of it.
void divide_the_rest(const std::vector<NodePtr>& nodes, Division& division) {
  std::unordered_map<Value, std::optional<int>> wishes;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const Value x(*node);
    const auto wish = wishes[x];
    if (wish && x.dim(*wish) == division.count && as<Scatter>(x) == nullptr &&
        (as<Concat>(x) == nullptr || as<Concat>(x)->axis != wish)) {
      division.dims.emplace(x, *wish);
    }
    const auto dim = division.dim_of(x);
    const std::vector<Indices> reads = reads_of(x);
    for (size_t n = 0; n < (*node)->operands.size(); ++n) {
      const auto own = dim ? place_of(coordinates(x.shape())[*dim], reads[n]) : std::nullopt;
      auto& agreed = wishes.emplace(operand(x, n), own).first->second;
      if (agreed != own) agreed.reset();
    }
  }
}

Values parameters_of(const std::vector<ScanOperands::Binding>& bindings) {
  return transformed(bindings, std::mem_fn(&ScanOperands::Binding::parameter));
}

/// Such a step is bound by reading its weights, which all rows should then share.
bool multiplies_by_weights(const Scan& scan, const ScanOperands& given) {
  const Values invariants = parameters_of(given.invariants);
  const auto is_weight = [&](const Value& x) { return contains(invariants, behind_views(x)); };
  return std::ranges::any_of(scan.body->nodes(), [&](const NodePtr& node) {
    const auto* product = std::get_if<Contraction>(&node->op);
    if (product == nullptr) return false;
    const auto has_columns = [&](const std::string& own, const std::string& other) {
      return std::ranges::any_of(own, [&](char label) { return !contains(other, label); });
    };
    return (is_weight(node->operands[0]) && has_columns(product->left, product->right)) ||
           (is_weight(node->operands[1]) && has_columns(product->right, product->left));
  });
}

class ChannelFinder {
 public:
  ChannelFinder(const Scan& scan, const ScanOperands& given)
      : inputs_(parameters_of(given.inputs)),
        states_(parameters_of(given.states)),
        nodes_(scan.body->nodes()),
        results_(scan.body->output_values()) {}

  std::optional<Channels> find() const {
    std::vector<Division> all;
    for (int d = 1; d < states_[0].rank(); ++d) {
      if (auto division = along(d, all)) all.push_back(std::move(*division));
    }
    const auto count = [](const Division& each) { return each.count.constant().value_or(0); };
    const auto channels = std::ranges::max_element(all, {}, count);
    if (channels == all.end() || count(*channels) < kFewestChannels) return std::nullopt;
    Channels found;
    for (const Division& division : std::span(all.begin(), channels + 1)) {
      found.divisions.push_back(division);
      if (!shares_too_much(found.divisions)) continue;
      if (&division == &*channels) return std::nullopt;
      found.divisions.pop_back();
    }
    for (const Value& input : inputs_) try_to_stream(input, found);
    return found;
  }

 private:
  /// The division along a dim of the first state. In the others it is a dim that is as long.
  std::optional<Division> along(int dim, const std::vector<Division>& earlier) const {
    Division division{states_[0].dim(dim)};
    if (division.count == 1) return std::nullopt;
    for (const Value& state : states_) {
      const auto own = dim < state.rank() && state.dim(dim) == division.count
                           ? dim
                           : place_of(division.count, state.shape());
      const auto has_it = [&](const Division& other) { return other.dim_of(state) == own; };
      if (!own || std::ranges::any_of(earlier, has_it)) return std::nullopt;
      division.dims[state] = *own;
    }
    for (const NodePtr& node : nodes_) {
      if (!follow(Value(node), division)) return std::nullopt;
    }
    for (size_t n = 0; n < results_.size(); ++n) {
      const auto own = division.dim_of(results_[n]);
      if (!own || (n < states_.size() && own != division.dim_of(states_[n]))) return std::nullopt;
    }
    divide_the_rest(nodes_, division);
    return division;
  }

  /// Whether each place of one of the divisions would need much of `x`, and all the same.
  static bool is_wide_and_shared(const Value& x, std::span<const Division> divisions) {
    return std::ranges::any_of(divisions, [&](const Division& each) {
      return !each.dim_of(x) &&
             width_of(x, divisions.first(&each - divisions.data())) > kWidestShared;
    });
  }

  bool shares_too_much(std::span<const Division> divisions) const {
    const auto is_wide = [&](const Value& x) { return is_wide_and_shared(x, divisions); };
    const auto sums_wide = [&](const NodePtr& node) {
      const Value x(node);
      return (as<Reduce>(x) || as<Contraction>(x)) && !divisions.back().dim_of(x) &&
             std::ranges::any_of(node->operands, is_wide);
    };
    return std::ranges::any_of(stored_in_step(results_), is_wide) ||
           std::ranges::any_of(nodes_, sums_wide);
  }

  void try_to_stream(const Value& input, Channels& channels) const {
    if (width_of(input) < width_of(states_[0])) return;
    Values views;
    double width = 0;
    for (const NodePtr& node : nodes_) {
      for (const Value& x : std::holds_alternative<Reindex>(node->op) ? Values() : node->operands) {
        if (behind_views(x) != input || contains(views, x)) continue;
        if (is_wide_and_shared(x, channels.divisions)) return;
        width += width_of(views.emplace_back(x));
      }
    }
    if (width <= width_of(input)) channels.streamed[input] = std::move(views);
  }

  Values inputs_, states_;
  std::vector<NodePtr> nodes_;
  Values results_;
};

}  // namespace

std::optional<Channels> channels_of(const Scan& scan, const ScanOperands& given) {
  if (scan.states == 0 || scan.directions.size() > 1 ||
      width_of(scan.body->outputs[0].value) < kSmallestState ||
      multiplies_by_weights(scan, given)) {
    return std::nullopt;
  }
  return ChannelFinder(scan, given).find();
}

}  // namespace cinter::hlir
