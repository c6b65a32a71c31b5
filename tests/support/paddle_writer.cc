#include "tests/support/paddle_writer.h"

#include "paddle.pb.h"
#include "runtime/support.h"

namespace cinter::test {
namespace {

namespace wire = paddle_wire;

void describe(DType dtype, const Ints& dims, wire::TensorType& type) {
  type.set_dtype(PaddleWriter::code_of(dtype));
  type.mutable_dims()->Add(dims.begin(), dims.end());
}

wire::Variable& declare(wire::Block& block, const std::string& name, DType dtype, const Ints& dims,
                        int lod_level) {
  constexpr int kDenseTensor = 7;
  wire::Variable& variable = *block.add_variables();
  variable.set_name(name);
  variable.mutable_type()->set_kind(kDenseTensor);
  variable.mutable_type()->mutable_dense()->set_lod_level(lod_level);
  describe(dtype, dims, *variable.mutable_type()->mutable_dense()->mutable_tensor());
  return variable;
}

/// Returns Paddle's number for the kind of attribute.
int store(const PaddleWriter::Attribute& value, wire::Attribute& to) {
  return std::visit(
      Overloaded{[&](int x) { return to.set_int32_value(x), 0; },
                 [&](double x) { return to.set_float_value(static_cast<float>(x)), 1; },
                 [&](const std::string& x) { return to.set_text(x), 2; },
                 [&](const Reals& x) { return to.mutable_floats()->Add(x.begin(), x.end()), 4; },
                 [&](bool x) { return to.set_bool_value(x), 6; },
                 [&](int64_t x) { return to.set_int64_value(x), 9; },
                 [&](const Ints& x) { return to.mutable_int64s()->Add(x.begin(), x.end()), 11; }},
      value);
}

void add_op(wire::Block& block, const std::string& type, const PaddleWriter::Slots& inputs,
            const PaddleWriter::Slots& outputs, const PaddleWriter::Attributes& attributes) {
  wire::Op& op = *block.add_ops();
  op.set_type(type);
  const auto fill = [](const PaddleWriter::Slots& slots, auto& list) {
    for (const auto& [name, variables] : slots) {
      wire::Op::Slot& slot = *list.Add();
      slot.set_name(name);
      for (const std::string& variable : variables) slot.add_variables(variable);
    }
  };
  fill(inputs, *op.mutable_inputs());
  fill(outputs, *op.mutable_outputs());
  for (const auto& [name, value] : attributes) {
    wire::Attribute& attribute = *op.add_attributes();
    attribute.set_name(name);
    attribute.set_type(store(value, attribute));
  }
}

std::string serialise(const Tensor& tensor) {
  wire::TensorType type;
  describe(tensor.dtype(), tensor.shape(), type);
  const std::string header = type.SerializeAsString();
  std::string bytes(20, '\0');  // Two versions and the count of LoD levels, then the header's size.
  bytes[16] = static_cast<char>(header.size());
  return (bytes + header).append(static_cast<const char*>(tensor.data()), tensor.bytes());
}

}  // namespace

PaddleWriter& PaddleWriter::input(const std::string& name, DType dtype, const Ints& dims,
                                  int lod_level) {
  inputs_.push_back({name, dtype, dims, lod_level});
  return *this;
}

PaddleWriter& PaddleWriter::parameter(const std::string& name, const Tensor& value) {
  parameters_[name] = value;
  return *this;
}

PaddleWriter& PaddleWriter::op(const std::string& type, const Slots& inputs, const Slots& outputs,
                               const Attributes& attributes) {
  ops_.push_back({type, inputs, outputs, attributes});
  return *this;
}

PaddleWriter& PaddleWriter::output(const std::string& name) {
  outputs_.push_back(name);
  return *this;
}

PaddleWriter& PaddleWriter::op_version(const std::string& type, int version) {
  versions_[type] = version;
  return *this;
}

std::string PaddleWriter::program() const {
  wire::Program program;
  wire::Block& block = *program.add_blocks();
  for (const auto& [name, value] : parameters_)
    declare(block, name, value.dtype(), value.shape(), 0).set_persistable(true);
  for (int column = 0; const Input& input : inputs_) {
    declare(block, input.name, input.dtype, input.dims, input.lod_level);
    add_op(block, "feed", {{"X", {"feed"}}}, {{"Out", {input.name}}}, {{"col", column++}});
  }
  for (const Op& op : ops_) add_op(block, op.type, op.inputs, op.outputs, op.attributes);
  for (int column = 0; const std::string& name : outputs_)
    add_op(block, "fetch", {{"X", {name}}}, {{"Out", {"fetch"}}}, {{"col", column++}});
  for (const auto& [type, version] : versions_) {
    wire::OpVersions::Pair& pair = *program.mutable_op_versions()->add_pairs();
    pair.set_op(type);
    pair.mutable_version()->set_number(version);
  }
  return program.SerializeAsString();
}

std::string PaddleWriter::combined_parameters() const {
  std::string bytes;
  for (const auto& [name, value] : parameters_) bytes += serialise(value);
  return bytes;
}

std::filesystem::path PaddleWriter::write_folder(const TemporaryFolder& folder) const {
  folder.write("__model__", program());
  for (const auto& [name, value] : parameters_) folder.write(name, serialise(value));
  return folder.path();
}

std::filesystem::path PaddleWriter::write_pdmodel(const TemporaryFolder& folder) const {
  if (!parameters_.empty()) folder.write("model.pdiparams", combined_parameters());
  return folder.write("model.pdmodel", program());
}

Program PaddleWriter::read(const ReadOptions& options) const {
  const TemporaryFolder folder;
  return read_program(write_pdmodel(folder), options);
}

int PaddleWriter::code_of(DType dtype) {
  static const std::map<DType, int> kCodes = {
      {DType::boolean, 0}, {DType::i16, 1}, {DType::i32, 2}, {DType::i64, 3}, {DType::f16, 4},
      {DType::f32, 5},     {DType::f64, 6}, {DType::u8, 20}, {DType::i8, 21}, {DType::bf16, 22}};
  return kCodes.at(dtype);
}

}  // namespace cinter::test
