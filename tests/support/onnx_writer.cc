#include "tests/support/onnx_writer.h"

#include "onnx.pb.h"
#include "runtime/support.h"

namespace cinter::test {
namespace {

namespace wire = onnx_wire;

int code_of(DType dtype) {
  constexpr std::array kCodes = {9,  3,  5,  6,  7, 2, 4,
                                 12, 13, 10, 16, 1, 11};  // In the enum's order.
  return kCodes.at(static_cast<size_t>(dtype));
}

void write(const Tensor& tensor, wire::Tensor& target) {
  target.set_dtype(code_of(tensor.dtype()));
  for (const int64_t dim : tensor.shape()) target.add_dims(dim);
  target.set_raw(static_cast<const char*>(tensor.data()), tensor.bytes());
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

}  // namespace

struct OnnxWriter::State {
  wire::Model model;
  wire::Graph& graph = *model.mutable_graph();
};

OnnxWriter::OnnxWriter(int64_t opset) : state_(std::make_unique<State>()) {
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
  target.set_name(fmt::format("c{}", state_->graph.initializers_size()));
  write(tensor, target);
  return target.name();
}

std::string OnnxWriter::op(const std::string& kind, const Names& inputs,
                           const Attributes& attributes) {
  return ops(kind, 1, inputs, attributes)[0];
}

OnnxWriter::Names OnnxWriter::ops(const std::string& kind, size_t results, const Names& inputs,
                                  const Attributes& attributes) {
  wire::Node& node = *state_->graph.add_nodes();
  node.set_op(kind);
  node.set_name(fmt::format("n{}", state_->graph.nodes_size()));
  for (const std::string& name : inputs) node.add_inputs(name);
  for (size_t n = 0; n < results; ++n) node.add_outputs(fmt::format("{}_{}", node.name(), n));
  for (const auto& [name, value] : attributes) {
    wire::Attribute& attribute = *node.add_attributes();
    attribute.set_name(name);
    write(value, attribute);
  }
  return {node.outputs().begin(), node.outputs().end()};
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

}  // namespace cinter::test
