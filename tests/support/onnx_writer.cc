#include "tests/support/onnx_writer.h"

#include "onnx.pb.h"
#include "runtime/support.h"
#include "runtime/tensor/encoding.h"

namespace cinter::test {
namespace {

namespace wire = onnx_wire;

int code_of(DType dtype) {
  // In the enum's order.
  constexpr std::array kCodes = {9,  3,  5,  6,  7,  2,  4,  12, 13, 10, 16, 1,
                                 11, 17, 18, 19, 20, 24, 23, 22, 26, 21, 25};
  return kCodes.at(static_cast<size_t>(dtype));
}

void write(const Tensor& tensor, wire::Tensor& target) {
  target.set_dtype(code_of(tensor.dtype()));
  for (const int64_t dim : tensor.shape()) target.add_dims(dim);
  const auto* elements = static_cast<const char*>(tensor.data());
  const int bits = runtime::bits_in(tensor.dtype());
  if (bits >= 8) return target.set_raw(elements, tensor.bytes());
  std::string packed(ceil_div(tensor.size() * bits, 8), 0);
  for (int64_t n = 0; n < tensor.size(); ++n)
    packed[n * bits / 8] = static_cast<char>(packed[n * bits / 8] | elements[n] << (n * bits % 8));
  target.set_raw(packed);
}

void write(const OnnxWriter::Attribute& value, wire::Attribute& target) {
  constexpr std::array kKinds = {2, 1, 3, 7, 8, 4};  // In the variant's order.
  target.set_type(kKinds.at(value.index()));
  std::visit(
      Overloaded{[&](int64_t x) { target.set_integer(x); }, [&](float x) { target.set_real(x); },
                 [&](const std::string& x) { target.set_text(x); },
                 [&](const Ints& all) { target.mutable_integers()->Add(all.begin(), all.end()); },
                 [&](const OnnxWriter::Names& all) {
                   target.mutable_texts()->Add(all.begin(), all.end());
                 },
                 [&](const Tensor& x) { write(x, *target.mutable_tensor()); }},
      value);
}

void shuffle(google::protobuf::RepeatedPtrField<wire::Node>& nodes, Random& random) {
  for (int n = 0; n < nodes.size(); ++n) {
    for (wire::Attribute& attribute : *nodes[n].mutable_attributes()) {
      if (attribute.has_graph()) shuffle(*attribute.mutable_graph()->mutable_nodes(), random);
    }
    nodes.SwapElements(n, static_cast<int>(random.integer(0, n)));
  }
}

}  // namespace

struct OnnxWriter::State {
  wire::Model model;
  wire::Graph& graph = *model.mutable_graph();
  std::string prefix;
};

OnnxWriter::OnnxWriter(int64_t opset, std::string prefix) : state_(std::make_unique<State>()) {
  state_->prefix = std::move(prefix);
  state_->model.set_ir_version(9);
  state_->model.add_opsets()->set_version(opset);
}

OnnxWriter::~OnnxWriter() = default;

std::string OnnxWriter::input(const std::string& name, DType dtype, const Shape& shape) {
  wire::ValueInfo& info = *state_->graph.add_inputs();
  info.set_name(name);
  wire::TensorType& type = *info.mutable_type()->mutable_tensor();
  type.set_dtype(code_of(dtype));
  wire::Shape& dims = *type.mutable_shape();
  for (const Dim& dim : shape) {
    dim.constant() ? dims.add_dims()->set_value(*dim.constant())
                   : dims.add_dims()->set_name(dim.str());
  }
  return name;
}

std::string OnnxWriter::constant(const Tensor& tensor) {
  wire::Tensor& target = *state_->graph.add_initializers();
  target.set_name(fmt::format("{}c{}", state_->prefix, state_->graph.initializers_size()));
  write(tensor, target);
  return target.name();
}

std::string OnnxWriter::input_with_default(const std::string& name, const Tensor& tensor) {
  constant(tensor);
  state_->graph.mutable_initializers()->rbegin()->set_name(name);
  return input(name, tensor.dtype(), {tensor.shape().begin(), tensor.shape().end()});
}

std::string OnnxWriter::op(const std::string& kind, const Names& inputs,
                           const Attributes& attributes) {
  return ops(kind, 1, inputs, attributes)[0];
}

OnnxWriter::Names OnnxWriter::ops(const std::string& kind, size_t results, const Names& inputs,
                                  const Attributes& attributes) {
  wire::Node& node = *state_->graph.add_nodes();
  node.set_op(kind);
  node.set_name(fmt::format("{}n{}", state_->prefix, state_->graph.nodes_size()));
  for (const std::string& name : inputs) node.add_inputs(name);
  for (size_t n = 0; n < results; ++n) node.add_outputs(fmt::format("{}_{}", node.name(), n));
  for (const auto& [name, value] : attributes) {
    wire::Attribute& attribute = *node.add_attributes();
    attribute.set_name(name);
    write(value, attribute);
  }
  return {node.outputs().begin(), node.outputs().end()};
}

void OnnxWriter::attach(const std::string& kind, const std::string& attribute,
                        const OnnxWriter& body) {
  constexpr int kGraph = 5;
  auto& nodes = *state_->graph.mutable_nodes();
  const auto is_meant = [&](const wire::Node& node) { return node.op() == kind; };
  wire::Attribute& target = *std::find_if(nodes.rbegin(), nodes.rend(), is_meant)->add_attributes();
  target.set_name(attribute);
  target.set_type(kGraph);
  *target.mutable_graph() = body.state_->graph;
}

void OnnxWriter::output(const std::string& value, const std::string& name) {
  op("Identity", {value});
  state_->graph.mutable_nodes()->rbegin()->set_outputs(0, name);
  state_->graph.add_outputs()->set_name(name);
}

std::string OnnxWriter::bytes() const { return state_->model.SerializeAsString(); }

Model OnnxWriter::load(const Options& with) const {
  const TemporaryFolder folder;
  return cinter::load(folder.write("model.onnx", bytes()), with);
}

std::string with_shuffled_nodes(const std::string& bytes, Random& random) {
  wire::Model model;
  model.ParseFromString(bytes);
  shuffle(*model.mutable_graph()->mutable_nodes(), random);
  for (wire::Function& function : *model.mutable_functions())
    shuffle(*function.mutable_nodes(), random);
  return model.SerializeAsString();
}

}  // namespace cinter::test
