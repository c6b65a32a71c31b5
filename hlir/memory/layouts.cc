#include "hlir/memory/layouts.h"

#include <numeric>

#include "hlir/memory/margins.h"
#include "hlir/tracing/stacking.h"

namespace cinter::hlir {

namespace {

constexpr int64_t kSmall = 1 << 14;

/// The dims of what lies behind the views, along which this axis of `x` runs.
std::vector<int> dims_along(Value x, int axis) {
  Indices at = coordinates(x.shape());
  const Index along = at[axis];
  for (; as<Reindex>(x) != nullptr; x = Value(operand(x, 0))) at = as<Reindex>(x)->map.apply(at);
  std::vector<int> dims;
  for (int d = 0; d < x.rank() && along != 0; ++d) {
    if (lang::mentions(at[d], along)) dims.push_back(d);
  }
  return dims;
}

/// The dim of a product's left operand that should be contiguous, if it has a wish.
std::optional<int> channel_dim(const Node& node, int lanes) {
  const auto& product = std::get<Contraction>(node.op);
  const Value& x = node.operands[0];
  if (product.accumulator) return x.rank() - 1;
  // The heads of attention lie side by side for the layer after it, at no cost to their product.
  if (const Value& source = behind_views(x);
      as<Contraction>(source) != nullptr && is_constant(node.operands[1]) &&
      !is_constant(operand(source, 1)) &&
      contains(dims_along(x, x.rank() - 1), source.rank() - 1)) {
    return x.rank() - 1;
  }
  // Any other producer knows best itself, and a convolution puts its channels last.
  const bool is_copied = as<Scatter>(behind_views(x)) || as<Concat>(behind_views(x));
  // A small one stays in cache, where any order will do.
  const bool is_small = element_count(behind_views(x)).constant().value_or(kSmall) < kSmall;
  if (!is_copied || is_small || !is_constant(node.operands[1]) || as<Reindex>(x) == nullptr ||
      x.rank() <= behind_views(x).rank()) {
    return std::nullopt;
  }
  for (int d = x.rank(); d-- > 0;) {
    const char label = product.left[d];
    const bool is_channel =
        d == x.rank() - 1 || (contains(product.right, label) && contains(product.result, label));
    if (is_channel && x.dim(d).constant().value_or(0) >= 2 * lanes) return d;
  }
  return std::nullopt;
}

}  // namespace

Layouts::Layouts(const Graph& graph, const std::vector<NodePtr>& nodes, int lanes) {
  for (const Output& output : graph.outputs) row_major.insert(behind_reshapes(output.value));
  for (const NodePtr& node : nodes) {
    for (const Value& x : calls_routine(Value(node)) ? node->operands : Values{})
      row_major.insert(behind_reshapes(x));
  }
  const auto put_last = [&](const Value& x, int dim) {
    const Value& source = behind_views(x);
    if (row_major.contains(source)) return;
    const std::vector<int> dims = dims_along(x, dim);
    innermost.emplace(source, dims);
    // Or padding it would be a transposition.
    if (padding_of(source) && as<Concat>(operand(source, 1)) != nullptr &&
        !row_major.contains(operand(source, 1))) {
      innermost.emplace(operand(source, 1), dims);
    }
  };
  for (const NodePtr& node : nodes) {
    if (std::holds_alternative<Contraction>(node->op)) {
      if (const auto dim = channel_dim(*node, lanes)) put_last(node->operands[0], *dim);
    }
    if (const auto* parts = std::get_if<Concat>(&node->op); parts != nullptr && parts->is_joint) {
      Value source = node->operands[0];
      while (as<Map>(source) != nullptr) source = Value(operand(source, 0));
      put_last(source, source.rank() - 1);
      put_last(Value(node), source.rank() - 1);
    }
    const auto* scan = std::get_if<Scan>(&node->op);
    if (scan == nullptr || !runs_across_batch(*scan, lanes)) continue;
    Values all = results_of(node);
    const ScanOperands given = ScanOperands::of(*scan, node->operands);
    for (const auto& input : given.inputs) all.push_back(input.operand);
    for (const Value& x : all) {
      const Value& source = behind_views(x);
      const bool has_layout = row_major.contains(source) || calls_routine(source);
      if (source.rank() > 1 && !has_layout &&
          (source.dim(0) == x.dim(0) || source.dim(0) == stream_count()))
        innermost[source] = {0};
    }
  }
}

std::optional<std::vector<int>> Layouts::order_of(const Value& x) const {
  const auto last = innermost.find(x);
  if (last == innermost.end()) return std::nullopt;
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_partition(order, [&](int dim) { return !contains(last->second, dim); });
  return order;
}

bool runs_across_batch(const Scan& scan, int lanes) {
  const auto is_narrow = [&](const Output& state) {
    const Dim width = lang::product(std::span(state.value.shape()).subspan(1));
    return lang::provably_nonnegative(lanes / 2 * std::ssize(scan.directions) - width);
  };
  return !scan.ragged && scan.states > 0 &&
         (scan.batch.constant().value_or(0) >= lanes || counts_streams(scan.batch)) &&
         std::ranges::all_of(std::span(scan.body->outputs).first(scan.states), is_narrow);
}

std::vector<int> order_in_memory(const lang::Buffer& buffer) {
  std::vector<int> left(buffer.shape().size()), order;
  std::iota(left.begin(), left.end(), 0);
  for (Index stride = 1; !left.empty();) {
    // A dim of 1 has the stride of its outer neighbour.
    const auto rank = [&](int d) {
      return std::pair(buffer.node()->strides[d] == stride, buffer.shape()[d] == 1);
    };
    const int next = *std::ranges::max_element(left.rbegin(), left.rend(), {}, rank);
    std::erase(left, next);
    order.insert(order.begin(), next);
    stride = stride * buffer.shape()[next];
  }
  return order;
}

const Value& behind_reshapes(const Value& x) {
  return keeps_order(x) ? behind_reshapes(operand(x, 0)) : x;
}

}  // namespace cinter::hlir
