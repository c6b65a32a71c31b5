#include "frontend/builder/state.h"
#include "frontend/compile/source.h"
#include "hlir/ops/custom.h"

namespace cinter {
namespace {

/// Counts itself while it lives.
class OpenCall {
 public:
  explicit OpenCall(int& count) : count_(++count) {}
  OpenCall(const OpenCall&) = delete;
  OpenCall& operator=(const OpenCall&) = delete;
  ~OpenCall() { --count_; }

 private:
  int& count_;
};

/// A run learns its open sizes from its inputs alone.
void require_known_sizes(const hlir::Graph& graph) {
  Shape given;
  for (const Value& input : graph.inputs) append(given, input.shape());
  const auto require_known = [&](const lang::Atom& atom) {
    if (atom->kind != lang::AtomNode::Kind::symbol ||
        kind_of(atom->id) != lang::SymbolKind::named_size)
      return;
    const auto has_it = [&](const Dim& dim) { return lang::mentions(dim, lang::index_of(atom)); };
    if (std::ranges::none_of(given, has_it))
      fail<ShapeError>("build: no input has a dim named \"{}\"", atom->name);
  };
  for (const hlir::NodePtr& node : graph.nodes())
    lang::for_each_atom(indices_in(node->op), require_known);
}

}  // namespace

void NetBuilder::State::run_as(const char* op, const std::function<void()>& function) {
  const hlir::Trace::Scope scope(trace);
  const hlir::OriginScope origin(hlir::Origin{op, node_name});
  hlir::Trace before = trace;
  const OpenCall open(open_calls);
  try {
    function();
  } catch (const Error& error) {
    trace = std::move(before);  // What a refused call assumed about sizes must not bind a run.
    if (std::string_view(error.what()).starts_with(op)) throw;
    rethrow_in(op);
  }
}

NetBuilder::NetBuilder(std::string name)
    : state_(std::make_unique<State>(State{std::move(name), {}})) {}
NetBuilder::NetBuilder(NetBuilder&& other) noexcept = default;
NetBuilder& NetBuilder::operator=(NetBuilder&& other) noexcept = default;
NetBuilder::~NetBuilder() = default;

Value NetBuilder::create_input(DType dtype, Shape shape, const std::string& name) {
  return call([&] {
    // As in Paddle, -1 is an open size that needs no name.
    for (size_t d = 0; d < shape.size(); ++d) {
      if (shape[d] == -1) shape[d] = fmt::format("{}.{}", name, d);
    }
    return state_->trace.input(name, {dtype, shape});
  });
}

Value NetBuilder::constant(const Tensor& tensor) {
  return call([&] { return hlir::constant(tensor.clone()); });
}

Values NetBuilder::custom(const CustomOp& op, const Values& operands) {
  return call([&] { return hlir::custom(op, operands); },
              op.name.empty() ? "custom" : op.name.c_str());
}

Program NetBuilder::build(const std::vector<std::pair<std::string, Value>>& outputs) const {
  frontend::Source source{.name = state_->name, .adapts = false};
  for (const Value& input : state_->trace.inputs()) {
    const hlir::Input& op = *hlir::as<hlir::Input>(input);
    if (op.part == hlir::Input::Part::values)
      source.inputs.push_back({op.name, input.dtype(), input.shape()});
  }
  std::vector<hlir::Output> results;
  for (const auto& [name, value] : outputs) {
    if (!value) fail<ShapeError>("build: output \"{}\" has no value", name);
    if (contains(source.outputs, name))
      fail<ShapeError>("build: two outputs are named \"{}\"", name);
    source.outputs.push_back(name);
    results.push_back({name, value});
  }
  if (outputs.empty()) fail<ShapeError>("build: a program needs an output");
  hlir::Trace recorded = state_->trace;
  const hlir::Trace::Scope scope(recorded);
  const hlir::Graph graph = hlir::graph_of(results);
  verify(graph);
  require_known_sizes(graph);
  source.trace = [recorded, results] {
    hlir::Trace::current() = recorded;
    return results;
  };
  return Program(std::make_shared<frontend::Source>(std::move(source)));
}

}  // namespace cinter
