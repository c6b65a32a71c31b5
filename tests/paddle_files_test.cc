// Paddle's three file forms, and what is refused.
#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "tests/support/paddle_writer.h"
#include "tests/support/pir_writer.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

/// relu(x * w_2 + w_10), whose parameters are stored in the order of their names.
struct Layer {
  Layer() {
    writer.input("x", DType::f32, {-1, 4}).parameter("w_2", weight).parameter("w_10", bias);
    writer.op("matmul_v2", {{"X", {"x"}}, {"Y", {"w_2"}}}, {{"Out", {"y"}}});
    writer.op("elementwise_add", {{"X", {"y"}}, {"Y", {"w_10"}}}, {{"Out", {"y"}}});
    writer.op("relu", {{"X", {"y"}}}, {{"Out", {"y"}}}).output("y");
  }

  void expect_in(const Program& program) {
    const Model model = compile(program, options());
    EXPECT_THAT(model.ops(), ElementsAre("fc"));
    for (const int64_t rows : {1, 5}) {
      const Tensor x = random.normal({rows, 4});
      Tensor expected = reference_product(x, weight, bias);
      for (double& value : expected.values<double>()) value = std::max(value, 0.0);
      EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), expected));
    }
    EXPECT_EQ(model.compilations(), 1);
  }

  Random random;
  Tensor weight = random.weight({4, 3});
  Tensor bias = random.normal({3});
  PaddleWriter writer;
};

Pir layer_as_pir() {
  Pir pir;
  pir.parameter(1, "w_2", "4,3").parameter(2, "state", "", false).parameter(3, "w_10", "3");
  pir.input(4, "x", "-1,4").op("1.matmul", {4, 1}, 5).op("1.add", {5, 3}, 6);
  return pir.op("1.relu", {6}, 7).fetch(7, "y");
}

auto reading(const std::filesystem::path& path) {
  return [path] { compile(read_program(path), options()); };
}

TEST(PaddleFilesConformance, EveryFormGivesTheSameFusedModel) {
  Layer layer;
  const TemporaryFolder separate;
  layer.expect_in(read_program(layer.writer.write_folder(separate)));
  const TemporaryFolder prefix;
  layer.expect_in(read_program(layer.writer.write_pdmodel(prefix)));

  const TemporaryFolder combined;
  const auto params = combined.write("weights", layer.writer.combined_parameters());
  layer.expect_in(read_program(combined.write("__model__", layer.writer.program()), {params}));

  const TemporaryFolder json;
  json.write("config.json", "{}");
  json.write("inference.JSON", "\xEF\xBB\xBF" + layer_as_pir().str() + "\r\n");
  json.write("inference.pdiparams", layer.writer.combined_parameters());
  layer.expect_in(read_program(json.path()));
}

TEST(PaddleFilesConformance, JsonOperandsStandForAttributes) {
  const auto dtype = [](const std::string& name) {
    return Pir::attribute("dtype", "1.a_dtype", '"' + name + '"');
  };
  const std::string one = Pir::attribute("shape", "1.a_intarray", "[1]") + "," + dtype("float32");
  Pir pir;
  pir.input(1, "x", "-1,2");
  pir.op(
      "1.full_int_array", {}, 2,
      dtype("int64") + "," + Pir::attribute("value", "0.a_array", R"([{"#":"0.a_i64","D":-1}])"));
  pir.op("1.reshape", {1, 2}, 3)
      .op("1.full", {}, 4, one + R"(,{"N":"value","AT":{"#":"0.a_f64","VD":"-INF"}})");
  pir.op("1.full", {}, 5, one + "," + Pir::attribute("value", "0.a_f32", "2.5"))
      .op("1.clip", {3, 4, 5}, 6);
  // After an op that works in place, its operand is its result.
  pir.op("1.abs_", {6}, 7)
      .op("0.combine", {3, 6}, 8)
      .op("1.stack", {8}, 9)
      .op("1.sum", {9, 2}, 10, dtype("Undefined(ALL_DTYPE)"));
  pir.fetch(10, "sums", 1).fetch(9, "both", 0);
  const TemporaryFolder folder;
  const Model model = load(folder.write("model.json", pir.str()), options());
  EXPECT_THAT(model.output_names(), ElementsAre("both", "sums"));
  const Tensors outputs = model.run({{"x", floats({1, 2}, {-7, 3})}});
  EXPECT_TRUE(close(outputs.at("both"), floats({2, 2}, {-7, 3, 7, 2.5})));
  EXPECT_TRUE(close(outputs.at("sums"), floats({2}, {-4, 9.5})));
}

TEST(PaddleFilesConformance, TheTrainedClassifierGivesItsReferenceOutput) {
  if (!models_folder()) GTEST_SKIP();
  const auto folder = *models_folder() / "ppocr_cls";
  const auto stored = [&](const char* name) {
    return formats::parse_npy(formats::read_file(folder / name));
  };
  const Tensors outputs = load(folder, options()).run({{"x", stored("input_x.npy")}});
  EXPECT_TRUE(
      close(outputs.begin()->second, stored("expected_save_infer_model_scale_0_tmp_1.npy")));
}

TEST(PaddleFiles, DamagedJsonIsAnError) {
  const TemporaryFolder folder;
  const auto with = [&](const std::string& text) { return reading(folder.write("m.json", text)); };
  const std::string whole = layer_as_pir().str();
  for (size_t length = 1; length < whole.size(); length += 37)
    EXPECT_THAT(with(whole.substr(0, length)), throws<FileError>("truncated or damaged"));
  EXPECT_THAT(with(whole), throws<FileError>("m.pdiparams"));
  EXPECT_THAT(with("[1, 2]"), throws<FileError>("not a Paddle program"));
  EXPECT_THAT(with(std::string(100000, '[') + std::string(100000, ']')),
              throws<FileError>("not a"));
  EXPECT_THAT(with(layer_as_pir().str(99)), throws<UnsupportedError>("version 99"));
  EXPECT_THAT(with(Pir().op("1.relu", {3}, 4).str()), throws<FileError>("%3 is read before"));
  EXPECT_THAT(with(Pir().input(1, "x", "\"a\"").str()), throws<FileError>("damaged"));
  EXPECT_THAT(with(Pir().input(1, "x", "1e300").str()), throws<FileError>("damaged"));
  EXPECT_THAT(
      with(Pir().input(1, "x", "").op("0.combine", {1, 1}, 2).op("0.combine", {2, 2}, 3).str()),
      throws<UnsupportedError>("a list of lists"));
  EXPECT_THAT(with(Pir()
                       .input(1, "x", "2")
                       .op("1.relu", {1, 1, 1}, 2)
                       .op("1.mystery", {2}, 3)
                       .fetch(3, "y")
                       .str()),
              testing::ThrowsMessage<UnsupportedError>(
                  AllOf(HasSubstr("the op mystery"), HasSubstr("the input 2 of relu"))));
}

TEST(PaddleFiles, ParametersMustFitTheProgramExactly) {
  const Layer layer;
  const TemporaryFolder folder;
  const auto path = layer.writer.write_pdmodel(folder);
  const auto with = [&](const std::string& bytes) {
    folder.write("model.pdiparams", bytes);
    return reading(path);
  };
  const std::string whole = layer.writer.combined_parameters();
  EXPECT_THAT(with(whole.substr(0, whole.size() - 1)),
              throws<FileError>("\"w_2\": the file is truncated"));
  EXPECT_THAT(with(whole + "x"), throws<FileError>("1 bytes are left"));
  EXPECT_THAT(with(PaddleWriter().parameter("a", layer.weight).combined_parameters()),
              throws<FileError>("declares float32[3]"));
  EXPECT_THAT(with("version https://git-lfs.github.com/spec/v1\n"), throws<FileError>("Git LFS"));
  folder.write("other.pdmodel", layer.writer.program());
  EXPECT_THAT(reading(folder.path()), throws<FileError>("holds 2 Paddle programs"));
}

TEST(PaddleFiles, ParametersCannotLeaveTheModelsFolder) {
  Layer layer;
  const TemporaryFolder folder, other;
  const auto link_to_other = [&](const std::string& name) {
    std::filesystem::rename(folder.path() / name, other.path() / name);
    std::filesystem::create_symlink(other.path() / name, folder.path() / name);
    return folder.path() / name;
  };
  const auto outside = throws<FileError>("outside the model's folder");
  const auto program = layer.writer.write_pdmodel(folder);
  const auto link = link_to_other("model.pdiparams");
  EXPECT_THAT(reading(program), outside);
  layer.expect_in(read_program(program, {link}));
  layer.writer.write_folder(folder);
  link_to_other("w_2");
  EXPECT_THAT(reading(folder.path() / "__model__"), outside);
  const std::string escaping =
      PaddleWriter().parameter("../w", layer.bias).output("../w").program();
  EXPECT_THAT(reading(folder.write("__model__", escaping)), outside);
}

TEST(PaddleFiles, OneMessageListsAllThatIsMissing) {
  PaddleWriter writer;
  writer.input("x", DType::f32, {2}).output("c");
  writer.op("multiclass_nms3", {{"X", {"x"}}}, {{"Out", {"a"}}});
  writer.op("relu", {{"X", {"a"}}}, {{"Out", {"b"}}}, {{"slope", 2.0}});
  writer.op("conv2d", {{"ResidualData", {"b"}}}, {{"Output", {"c"}}}, {{"fuse_relu", true}});
  EXPECT_THAT(
      [&] { writer.read(); },
      testing::ThrowsMessage<UnsupportedError>(
          AllOf(HasSubstr("the op multiclass_nms3, in node \"a\""), HasSubstr("\"slope\" of relu"),
                HasSubstr("ResidualData of conv2d"), HasSubstr("\"fuse_relu\" of conv2d"))));
  EXPECT_THAT([] { PaddleWriter().input("x", DType::f32, {-1}, 2).output("x").read(); },
              throws<UnsupportedError>("nested sequences"));
}

TEST(PaddleFilesConformance, AModelRunsUpToAMissingOp) {
  Layer layer;
  layer.writer.op("multiclass_nms3", {{"X", {"y"}}}, {{"Out", {"boxes"}}}).output("boxes");
  EXPECT_THAT([&] { layer.writer.read(); }, throws<UnsupportedError>("multiclass_nms3"));
  layer.expect_in(layer.writer.read({.outputs = {"y"}}));
}

TEST(PaddleFilesConformance, ABatchNormCanBeUsedTwice) {
  PaddleWriter writer;
  writer.input("x", DType::f32, {1, 1})
      .parameter("m", floats({1}, {1}))
      .parameter("v", floats({1}, {4}));
  for (int n = 0; n < 2; ++n) {
    writer.op("batch_norm", {{"X", {"x"}}, {"Mean", {"m"}}, {"Variance", {"v"}}},
              {{"Y", {"x"}}, {"MeanOut", {"m"}}, {"VarianceOut", {"v"}}}, {{"epsilon", 0.0}});
  }
  const Model model = compile(writer.output("x").read(), options());
  EXPECT_TRUE(close(model.run({{"x", floats({1, 1}, {11})}}).at("x"), Reals{2}));
}

TEST(PaddleFiles, ScratchOutputsCannotBeRead) {
  PaddleWriter writer;
  writer.input("x", DType::f32, {-1, 3}, 1)
      .parameter("w", Tensor(DType::f32, {1, 3}))
      .output("gates");
  writer.op("gru", {{"Input", {"x"}}, {"Weight", {"w"}}},
            {{"Hidden", {"h"}}, {"BatchGate", {"gates"}}});
  EXPECT_THAT([&] { compile(writer.read()); }, throws<UnsupportedError>("scratch of gru"));
}

}  // namespace
}  // namespace cinter::test
