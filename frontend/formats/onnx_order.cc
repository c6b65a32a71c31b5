#include "frontend/formats/onnx_order.h"

#include <span>
#include <unordered_map>
#include <unordered_set>

#include "frontend/formats/limits.h"
#include "onnx.pb.h"

namespace cinter::formats {
namespace {

namespace wire = onnx_wire;
using Nodes = google::protobuf::RepeatedPtrField<wire::Node>;
using Names = std::unordered_set<std::string_view>;

/// The names that a place in the file can see without looking ahead.
struct Visible {
  const Visible* outer;
  Names own;

  bool has(std::string_view name) const {
    return own.contains(name) || (outer != nullptr && outer->has(name));
  }
};

std::string describe(const wire::Node& node) {
  const bool by_output = node.name().empty() && !node.outputs().empty();
  return fmt::format("\"{}\" ({})", by_output ? node.outputs(0) : node.name(), node.op());
}

/// Each node of `cycle` reads the next, and the last the first.
[[noreturn]] void refuse_cycle(const Nodes& nodes, std::span<const int> cycle) {
  constexpr size_t kShown = 8;
  auto names = transformed(cycle.first(std::min(cycle.size(), kShown)),
                           [&](int n) { return describe(nodes[n]); });
  if (cycle.size() > kShown) names.push_back(fmt::format("{} more", cycle.size() - kShown));
  fail<FileError>("its nodes form a cycle: {} reads {}", join(names, " reads "), names[0]);
}

/// `sources[n]` are the nodes that node `n` reads. With a stack of its own, for long chains.
void sort(Nodes& nodes, std::vector<std::vector<int>> sources) {
  enum class Mark { unseen, on_path, placed };
  std::vector<Mark> marks(nodes.size());
  std::vector<wire::Node*> order;
  std::vector<int> path;
  const auto enter = [&](int n) {
    if (marks[n] == Mark::on_path) refuse_cycle(nodes, {std::ranges::find(path, n), path.end()});
    if (marks[n] == Mark::placed) return;
    marks[n] = Mark::on_path;
    path.push_back(n);
  };
  for (int root = 0; root < nodes.size(); ++root) {
    for (enter(root); !path.empty();) {
      const int n = path.back();
      if (sources[n].empty()) {
        marks[n] = Mark::placed;
        order.push_back(&nodes[n]);
        path.pop_back();
      } else {
        enter(sources[n].back());
        sources[n].pop_back();
      }
    }
  }
  std::ranges::copy(order, nodes.pointer_begin());
}

Names order_graph(wire::Graph& graph, const Visible* outer);

/// Returns the names that the nodes read from the graphs around them.
Names order_among(Nodes& nodes, Visible& visible) {
  require_few_nodes(nodes.size());
  std::unordered_map<std::string_view, int> producers;
  std::vector<std::vector<int>> sources(nodes.size());
  std::vector<std::pair<int, std::string_view>> ahead;
  std::string_view repeated;
  Names from_outside;
  for (int n = 0; n < nodes.size(); ++n) {
    Names reads(nodes[n].inputs().begin(), nodes[n].inputs().end());
    for (wire::Attribute& attribute : *nodes[n].mutable_attributes()) {
      if (attribute.has_graph()) reads.merge(order_graph(*attribute.mutable_graph(), &visible));
    }
    reads.erase("");
    for (const std::string_view name : reads) {
      if (producers.contains(name)) {
        sources[n].push_back(producers[name]);
      } else if (!visible.has(name)) {
        ahead.emplace_back(n, name);
      } else if (!visible.own.contains(name)) {
        from_outside.insert(name);
      }
    }
    for (const std::string& name : nodes[n].outputs()) {
      if (name.empty()) continue;
      if (!visible.own.insert(name).second) repeated = name;
      producers[name] = n;
    }
  }
  bool is_in_order = true;
  for (const auto& [n, name] : ahead) {
    if (producers.contains(name)) {
      sources[n].push_back(producers[name]);
      is_in_order = false;
    } else {
      from_outside.insert(name);
    }
  }
  if (is_in_order) return from_outside;
  if (!repeated.empty())
    fail<FileError>("its nodes are out of order, and \"{}\" is defined twice", repeated);
  sort(nodes, std::move(sources));
  return from_outside;
}

Names order_graph(wire::Graph& graph, const Visible* outer) {
  Visible visible{outer, {}};
  for (const wire::ValueInfo& input : graph.inputs()) visible.own.insert(input.name());
  for (const wire::Tensor& tensor : graph.initializers()) visible.own.insert(tensor.name());
  Names from_outside = order_among(*graph.mutable_nodes(), visible);
  for (const wire::ValueInfo& output : graph.outputs()) {
    if (!visible.own.contains(output.name())) from_outside.insert(output.name());
  }
  return from_outside;
}

}  // namespace

void order_nodes(wire::Model& model) {
  order_graph(*model.mutable_graph(), nullptr);
  for (wire::Function& function : *model.mutable_functions()) {
    Visible visible{nullptr, {function.inputs().begin(), function.inputs().end()}};
    order_among(*function.mutable_nodes(), visible);
  }
}

}  // namespace cinter::formats
