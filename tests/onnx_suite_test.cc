// Stored results from elsewhere: ONNX's own operator tests, and the trained models.
#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "frontend/formats/onnx_file.h"
#include "tests/support/onnx_writer.h"

namespace cinter::test {
namespace {

namespace fs = std::filesystem;

/// From Debian's libonnx-testdata.
const fs::path kNodeTests = "/usr/share/libonnx-testdata/data/node";
constexpr int kShards = 8;

/// Here ONNX Runtime and cinter give other results than the stored ones. docs/models.md says why,
/// and onnx_spec_test.cc has the right values.
const std::set<std::string> kDisputed = {"test_maxunpool_export_with_output_shape",
                                         "test_resize_downsample_scales_cubic_align_corners",
                                         "test_resize_downsample_scales_linear_align_corners"};

/// The stored outputs of these are one draw. test_random.py checks the distributions.
bool is_drawn(const std::string& name) {
  return name.starts_with("test_bernoulli") ||
         (name.starts_with("test_training_dropout") && name.find("zero") == std::string::npos);
}

std::set<std::string> expected_refusals() {
  std::ifstream stream(fs::path(CINTER_SOURCE_DIR) / "tests/onnx_refusals.txt");
  std::set<std::string> names;
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty() && line[0] != '#') names.insert(line);
  }
  return names;
}

void run_node_test(const fs::path& folder) {
  const auto stored = [&](const std::string& kind, size_t n, DType dtype) {
    Tensor tensor = formats::parse_onnx_tensor(
        formats::read_file(folder / "test_data_set_0" / (kind + std::to_string(n) + ".pb")));
    // This release stores the bits of bfloat16 as uint16.
    if (dtype != DType::bf16 || tensor.dtype() != DType::u16) return tensor;
    return Tensor::view(dtype, tensor.shape(), tensor.data()).clone();
  };
  Random random;
  const std::string file = with_shuffled_nodes(formats::read_file(folder / "model.onnx"), random);
  const Model model = load_bytes(bytes_of(file), options());
  Tensors inputs;
  for (const TensorInfo& input : model.inputs()) {
    const Tensor tensor = stored("input_", inputs.size(), input.dtype);
    // Some CastLike tests store an operand with fewer dims than their model declares.
    Ints shape = tensor.shape();
    if (shape.size() < input.shape.size()) shape.resize(input.shape.size(), 1);
    inputs.emplace(input.name, tensor.reshaped(shape));
  }
  const Tensors outputs = model.run(inputs);
  const std::string next = "output_" + std::to_string(model.output_names().size()) + ".pb";
  EXPECT_FALSE(fs::exists(folder / "test_data_set_0" / next)) << "the model lost an output";
  for (size_t n = 0; n < model.output_names().size(); ++n) {
    const Tensor& got = outputs.at(model.output_names()[n]);
    const Tensor expected = stored("output_", n, got.dtype());
    EXPECT_EQ(got.dtype(), expected.dtype());
    if (is_drawn(folder.filename())) {
      EXPECT_EQ(got.shape(), expected.shape());
      continue;
    }
    // ONNX's own relative tolerance, or one step of bfloat16.
    EXPECT_TRUE(close(got, expected, 1e-5, got.dtype() == DType::bf16 ? 0x1p-7 : 1e-3))
        << "output " << n;
  }
}

class OnnxNodeTests : public testing::TestWithParam<int> {};

// A test on the list that starts to pass fails here, so the list can only shrink.
TEST_P(OnnxNodeTests, PassOrAreListedAsRefused) {
  if (!fs::exists(kNodeTests)) GTEST_SKIP() << "libonnx-testdata is not installed";
  const std::set<std::string> refusals = expected_refusals();
  const std::set<fs::path> folders(fs::directory_iterator(kNodeTests), {});
  int number = 0;
  for (const fs::path& folder : folders) {
    const std::string name = folder.filename();
    if (number++ % kShards != GetParam() || kDisputed.contains(name)) continue;
    SCOPED_TRACE(name);
    try {
      run_node_test(folder);
      EXPECT_FALSE(refusals.contains(name)) << "it runs now: take it out of onnx_refusals.txt";
    } catch (const UnsupportedError& error) {
      EXPECT_TRUE(refusals.contains(name)) << error.what();
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shard, OnnxNodeTests, testing::Range(0, kShards));

class TrainedModelConformance : public testing::TestWithParam<std::string> {};

TEST_P(TrainedModelConformance, MatchesItsStoredOutputs) {
  if (!models_folder()) GTEST_SKIP() << "$CINTER_MODELS is not set";
  const fs::path file = *models_folder() / (GetParam() + ".json");
  const auto spec = nlohmann::json::parse(formats::read_file(file));
  const auto beside = [&](const std::string& name) { return file.parent_path() / name; };
  const auto tensors = [&](const std::string& key) {
    Tensors all;
    for (const auto& [name, npy] : spec.value(key, std::map<std::string, std::string>{}))
      all[name] = formats::parse_npy(formats::read_file(beside(npy)));
    return all;
  };
  Tensors inputs = tensors("inputs");
  for (const auto& [name, levels] : spec.value("lod", std::map<std::string, std::vector<Ints>>{}))
    inputs.at(name).set_offsets(levels.at(0));
  ASSERT_FALSE(tensors("expected").empty());
  // Inner tensors get a run of their own, since fetching one can change what is fused.
  for (const Tensors& expected : {tensors("expected"), tensors("intermediate")}) {
    if (expected.empty()) continue;
    ReadOptions read;
    if (spec.contains("params")) read.params = beside(spec["params"]);
    for (const auto& [name, tensor] : expected) read.outputs.push_back(name);
    const Tensors got = compile(read_program(beside(spec["model"]), read), options()).run(inputs);
    for (const auto& [name, tensor] : expected)
      EXPECT_TRUE(close(got.at(name), tensor, 1e-4, 1e-4)) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Cases, TrainedModelConformance,
                         testing::Values("gtcrn/case", "lac_seg/case", "lac_seg/case_batch",
                                         "lac_seg/case_onnx", "magika/case", "plc_nsnet2/case",
                                         "ppocr_cls/case", "silero_vad/case"),
                         [](const auto& each) {
                           std::string name = each.param;
                           std::ranges::replace(name, '/', '_');
                           return name;
                         });

}  // namespace
}  // namespace cinter::test
