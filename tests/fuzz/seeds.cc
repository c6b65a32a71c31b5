// fuzz_seeds FOLDER writes the fuzzers' first inputs into its subfolders npy, onnx and paddle.
#include <fstream>

#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "frontend/import/paddle/node.h"
#include "onnx.pb.h"
#include "tests/fuzz/model.h"
#include "tests/support/paddle_writer.h"
#include "tests/support/pir_writer.h"

namespace cinter::test {
namespace {

namespace fs = std::filesystem;
using Seeds = std::vector<std::string>;

/// Larger ones only slow a fuzzer down.
constexpr size_t kMaxBytes = 4096;

Seeds npy_seeds() {
  Seeds seeds;
  for (const DType dtype : {DType::boolean, DType::i16, DType::f32, DType::u64}) {
    for (const Ints& shape : {Ints{}, Ints{3}, Ints{0, 2}, Ints{2, 1, 3}}) {
      std::string bytes = seeds.emplace_back(formats::to_npy(Tensor(dtype, shape)));
      seeds.push_back(bytes.replace(bytes.find("False"), 5, "True "));
    }
  }
  return seeds;
}

/// Each of ONNX's own operator tests, with its integers and other settings as constants. A second
/// copy has open sizes, and a third its constants in the file that the fuzzer keeps beside it.
Seeds onnx_seeds() {
  Seeds seeds;
  for (const auto& test : fs::directory_iterator("/usr/share/libonnx-testdata/data/node")) {
    const fs::path& folder = test.path();
    onnx_wire::Model model;
    model.ParseFromString(formats::read_file(folder / "model.onnx"));
    // Mutations should not be spent on what cinter does not read.
    model.mutable_unknown_fields()->clear();
    model.clear_ir_version();
    onnx_wire::Graph& graph = *model.mutable_graph();
    graph.mutable_unknown_fields()->clear();
    for (onnx_wire::ValueInfo& output : *graph.mutable_outputs()) output.clear_type();
    for (int n = 1; n < graph.inputs_size(); ++n) {
      constexpr size_t kSetting = 64;
      onnx_wire::Tensor tensor;
      const fs::path stored = folder / "test_data_set_0" / fmt::format("input_{}.pb", n);
      std::ifstream stream(stored, std::ios::binary);
      if (tensor.ParseFromIstream(&stream) && tensor.has_raw() && tensor.raw().size() <= kSetting)
        *graph.add_initializers() = tensor;
    }
    seeds.push_back(model.SerializeAsString());
    if (graph.inputs().empty() || !graph.inputs(0).type().has_tensor()) continue;
    auto& dims =
        *graph.mutable_inputs(0)->mutable_type()->mutable_tensor()->mutable_shape()->mutable_dims();
    for (onnx_wire::Dim& dim : dims) dim.set_value(-1);
    seeds.push_back(model.SerializeAsString());
    if (graph.initializers().empty() || graph.nodes(0).op() != "Gemm") continue;
    graph.mutable_initializers(0)->set_location(1);
    for (const auto& [key, value] : {std::pair("location", "weights"), std::pair("offset", "4")}) {
      onnx_wire::Entry& entry = *graph.mutable_initializers(0)->add_external();
      entry.set_key(key);
      entry.set_value(value);
    }
    seeds.push_back(model.SerializeAsString());
  }
  return seeds;
}

/// What suits most ops, when every dim of the input is 2.
Tensor operand_for(const std::string& slot, int rank) {
  const auto is = [&](std::string_view slots) { return frontend::has_word(slots, slot); };
  if (is("Ids Label")) return {DType::i64, {2, 1}};
  if (is("Index")) return {DType::i64, Ints(rank, 1)};
  if (is("Length SequenceLength")) return Tensor::from({2}, Ints{2, 1});
  if (is("Start End Step")) return Tensor::from({1}, Ints{slot == "End" ? 4 : 1});
  if (is("Condition")) return {DType::boolean, {2}};
  if (is("Scale Bias Mean Variance Alpha")) return {DType::f32, {2}};
  if (is("Weight WeightX WeightH")) return {DType::f32, {2, 6}};
  if (is("W H0 WeightList") || (is("Transition") && rank == 3)) return {DType::f32, {2, 2}};
  if (is("Transition")) return {DType::f32, {4, 2}};
  if (is("PreState")) return {DType::f32, {1, 2, 2}};
  return {DType::f32, Ints(rank, 2)};
}

PaddleWriter::Attributes attributes_for(const paddle::Entry& entry, int rank) {
  const size_t spatial = std::max(rank - 2, 1);
  // clang-format off
  PaddleWriter::Attributes all = {
      {"axes", Ints{0}}, {"starts", Ints{0}}, {"ends", Ints{1}}, {"shifts", Ints{1}},
      {"shape", Ints(rank, 2)}, {"expand_times", Ints(rank, 2)}, {"repeat_times", Ints{2}},
      {"ksize", Ints(spatial, 2)}, {"strides", Ints(spatial, 1)}, {"dilations", Ints(spatial, 1)},
      {"paddings", Ints(2 * spatial, 1)}, {"padding_algorithm", "EXPLICIT"}, {"groups", 1},
      {"pooling_type", rank % 2 == 0 ? "avg" : "max"}, {"interp_method", "bilinear"},
      {"scale", 2.0}, {"values", Ints(1 << rank, 1)}, {"out_dtype", 5}, {"num", 2}, {"depth", 3},
      {"equation", "...i,...i"}, {"data_format", "NCHW"}, {"pooltype", "MAX"}, {"Axis", 0},
      {"axis", rank % 2 - 1}};
  // clang-format on
  if (entry.op == "rnn") all["mode"] = "RNN_TANH";
  std::erase_if(all, [&](auto& each) { return !frontend::has_word(entry.attributes, each.first); });
  for (const std::string& name : formats::words_of(entry.attributes)) {
    if (frontend::has_word("adaptive ceil_mode exclusive keep_dim is_reverse is_bidirec", name))
      all.emplace(name, false);
  }
  return all;
}

/// One node of the entry. Its first operand is fed, and has open sizes if its rank is odd.
PaddleWriter paddle_seed(const paddle::Entry& entry, int rank) {
  PaddleWriter writer;
  PaddleWriter::Slots inputs, outputs;
  for (const std::string& slot : formats::words_of(entry.inputs)) {
    if (contains(slot, ':') || (slot == "Bias" && entry.outputs == "Hidden")) continue;
    Tensor operand = operand_for(slot, rank);
    if (slot == "Input" && entry.op == "gru") operand = operand_for("Weight", rank);
    if (inputs.empty()) {
      writer.input(slot, operand.dtype(), rank % 2 ? Ints(operand.rank(), -1) : operand.shape());
    } else {
      writer.parameter(slot, operand);
    }
    const bool is_list = frontend::has_word("concat einsum stack sum", entry.op) ||
                         (entry.op == "multi_gru" && slot != "X");
    inputs[slot].assign(is_list || slot == "WeightList" ? 2 : 1, slot);
  }
  for (const std::string& slot : formats::words_of(entry.outputs)) outputs[slot] = {slot + "0"};
  const std::string first = formats::words_of(entry.outputs)[0];
  if (frontend::has_word("split unbind unstack", entry.op)) outputs[first].push_back(first + "1");
  writer.op(std::string(entry.op), inputs, outputs, attributes_for(entry, rank))
      .output(first + "0");
  return writer;
}

Seeds paddle_seeds() {
  Seeds seeds;
  const auto add = [&](std::string program, const PaddleWriter& parameters) {
    seeds.push_back(program.append(fuzz::kBeforeParameters) + parameters.combined_parameters());
  };
  PaddleWriter weight;
  weight.parameter("w", Tensor(DType::f32, {2, 2}));
  for (const auto& [op, entry] : paddle::operators()) {
    for (int rank = 2; rank <= 5; ++rank) {
      const PaddleWriter writer = paddle_seed(entry, rank);
      add(writer.program(), writer);
    }
  }
  const std::string integers = Pir::attribute("dtype", "1.a_dtype", R"("int64")") + "," +
                               Pir::attribute("value", "0.a_array", R"([{"#":"0.a_i64","D":-1}])");
  // The operands are the input, the weight, a list of integers and a list of tensors.
  for (const auto& [op, operands] : std::map<std::string, Ints>{{"1.matmul", {1, 2}},
                                                                {"1.add_", {1, 2}},
                                                                {"1.reshape", {1, 3}},
                                                                {"1.sum", {1, 3}},
                                                                {"1.concat", {4, 3}},
                                                                {"0.split", {4}}}) {
    Pir pir;
    pir.input(1, "x", "-1,2").parameter(2, "w", "2,2").op("1.full_int_array", {}, 3, integers);
    add(pir.op("0.combine", {1, 2}, 4).op(op, operands, 5).fetch(5, "y").str(), weight);
  }
  return seeds;
}

void write(const fs::path& folder, const Seeds& seeds) {
  fs::create_directories(folder);
  for (size_t n = 0; n < seeds.size(); ++n) {
    if (seeds[n].size() <= kMaxBytes)
      formats::write_files({{folder / fmt::format("seed{}", n), seeds[n]}});
  }
}

}  // namespace
}  // namespace cinter::test

int main(int argc, char** argv) {
  using namespace cinter::test;
  if (argc != 2) {
    fmt::print(stderr, "usage: fuzz_seeds FOLDER\n");
    return 2;
  }
  write(fs::path(argv[1]) / "npy", npy_seeds());
  write(fs::path(argv[1]) / "onnx", onnx_seeds());
  write(fs::path(argv[1]) / "paddle", paddle_seeds());
}
