#include "hlir/fusion/channels.h"

#include "hlir/fusion/stored.h"

namespace cinter::hlir {
namespace {

/// Fewer would not fill a few vectors, and a smaller state is in L1 anyway.
constexpr int64_t kFewestChannels = 32, kSmallestState = 64;
/// Each block of channels computes again what all of them share, so that must be no wider.
constexpr int64_t kWidestShared = 256;

/// The elements for one sequence. An open size counts as very many.
int64_t width_of(const Value& x) {
  return lang::product(std::span(x.shape()).subspan(std::min(x.rank(), 1)))
      .constant()
      .value_or(INT32_MAX);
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

class ChannelFinder {
 public:
  ChannelFinder(const Scan& scan, int64_t count)
      : scan_(scan),
        parameters_(std::span(scan.body->inputs).subspan(1, scan.inputs + scan.states)),
        found_{count, {}} {}

  std::optional<Channels> along(int dim) && {
    const auto states = parameters_.subspan(scan_.inputs);
    for (const Value& state : states) {
      const auto own = dim < state.rank() && state.dim(dim) == found_.count
                           ? dim
                           : place_of(found_.count, state.shape());
      if (!own) return std::nullopt;
      found_.dims[state] = *own;
    }
    if (!std::ranges::all_of(nodes_, [&](const NodePtr& x) { return follow(Value(x)); }))
      return std::nullopt;
    const Values results = scan_.body->output_values();
    for (size_t n = 0; n < results.size(); ++n) {
      if (!dim_of(results[n]) || (n < states.size() && dim_of(results[n]) != dim_of(states[n])))
        return std::nullopt;
    }
    divide_the_rest();
    if (shares_too_much(results)) return std::nullopt;
    for (const Value& input : parameters_.first(scan_.inputs)) {
      if (width_of(input) >= width_of(states[0])) try_to_stream(input);
    }
    return std::move(found_);
  }

 private:
  std::optional<int> dim_of(const Value& x) const {
    return found_.dims.contains(x) ? std::optional(found_.dims.at(x)) : std::nullopt;
  }

  /// From the states on. False if a channel of `x` reads another channel.
  bool follow(const Value& x) {
    const Values& operands = x.node()->operands;
    for (size_t n = 0; n < operands.size(); ++n) {
      const auto from = dim_of(operands[n]);
      if (!from) continue;
      const auto dim = place_of(reads_of(x)[n][*from], coordinates(x.shape()));
      if (!dim || x.dim(*dim) != found_.count || dim_of(x).value_or(*dim) != dim ||
          as<Scatter>(x) != nullptr) {
        return false;
      }
      found_.dims[x] = *dim;
    }
    return true;
  }

  /// A value that needs no state is divided too, if each channel reads only its own part of it.
  void divide_the_rest() {
    std::unordered_map<Value, std::optional<int>> wishes;
    for (auto node = nodes_.rbegin(); node != nodes_.rend(); ++node) {
      const Value x(*node);
      const auto wish = wishes[x];
      const bool is_pieced =
          as<Scatter>(x) != nullptr || (as<Concat>(x) != nullptr && as<Concat>(x)->axis == wish);
      if (wish && x.dim(*wish) == found_.count && !is_pieced) found_.dims.emplace(x, *wish);
      const auto dim = dim_of(x);
      for (size_t n = 0; n < (*node)->operands.size(); ++n) {
        const auto own =
            dim ? place_of(coordinates(x.shape())[*dim], reads_of(x)[n]) : std::nullopt;
        auto& agreed = wishes.emplace(operand(x, n), own).first->second;
        if (agreed != own) agreed.reset();
      }
    }
  }

  bool is_wide_and_shared(const Value& x) const {
    return !dim_of(x) && width_of(x) > kWidestShared;
  }

  bool shares_too_much(const Values& results) const {
    const auto is_wide = [&](const Value& x) { return is_wide_and_shared(x); };
    const auto sums_wide = [&](const NodePtr& node) {
      const Value x(node);
      return (as<Reduce>(x) || as<Contraction>(x)) && !dim_of(x) &&
             std::ranges::any_of(node->operands, is_wide);
    };
    return std::ranges::any_of(stored_in_step(results), is_wide) ||
           std::ranges::any_of(nodes_, sums_wide);
  }

  void try_to_stream(const Value& input) {
    Values views;
    int64_t width = 0;
    for (const NodePtr& node : nodes_) {
      for (const Value& x : std::holds_alternative<Reindex>(node->op) ? Values() : node->operands) {
        if (behind_views(x) != input || contains(views, x)) continue;
        if (is_wide_and_shared(x)) return;
        width += width_of(views.emplace_back(x));
      }
    }
    if (width <= width_of(input)) found_.streamed[input] = std::move(views);
  }

  const Scan& scan_;
  const std::vector<NodePtr> nodes_ = scan_.body->nodes();
  /// The inputs and then the states.
  std::span<const Value> parameters_;
  Channels found_;
};

}  // namespace

std::optional<Channels> channels_of(const Scan& scan) {
  if (scan.states == 0 || scan.directions.size() > 1) return std::nullopt;
  const Value& state = scan.body->outputs[0].value;
  if (width_of(state) < kSmallestState) return std::nullopt;
  std::optional<Channels> best;
  for (int d = state.rank(); d-- > 1;) {
    const int64_t count = state.dim(d).constant().value_or(0);
    if (count < kFewestChannels || (best && best->count >= count)) continue;
    if (auto found = ChannelFinder(scan, count).along(d)) best = std::move(found);
  }
  return best;
}

}  // namespace cinter::hlir
