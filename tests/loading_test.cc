// Files as exporters write them, and models that come as bytes.
#include "cinter/c_api.h"
#include "frontend/compile/check.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/paddle_writer.h"
#include "tests/support/pir_writer.h"

namespace cinter::test {
namespace {

constexpr DType kFloat = DType::f32;
const Tensor kX = floats({1, 2}, {1, -2});

TEST(NodeOrder, ACycleIsNamed) {
  OnnxWriter onnx;
  const std::string sum = onnx.op("Add", {onnx.op("Relu", {onnx.input("x", kFloat, {2})}), "n3_0"});
  onnx.output(onnx.op("Neg", {sum}));
  EXPECT_THAT([&] { onnx.load(); },
              throws<FileError>(R"(cycle: "n2" (Add) reads "n3" (Neg) reads "n2" (Add))"));
}

TEST(NodeOrder, ACycleMayLeadThroughABranch) {
  OnnxWriter onnx, body(20, "inner.");
  body.output("y", "result");
  const std::string result = onnx.op("If", {onnx.input("flag", DType::boolean, {})});
  onnx.attach("If", "then_branch", body);
  onnx.attach("If", "else_branch", body);
  onnx.output(result);
  EXPECT_THAT([&] { onnx.load(); }, throws<FileError>(R"(cycle: "n1" (If) reads "n2" (Identity))"));
}

TEST(NodeOrder, ANameThatIsDefinedTwiceIsAmbiguousOutOfOrder) {
  OnnxWriter onnx;
  onnx.output("t");
  onnx.output(onnx.input("x", kFloat, {2}), "t");
  onnx.output(onnx.op("Neg", {"x"}), "t");
  EXPECT_THAT([&] { onnx.load(); }, throws<FileError>("\"t\" is defined twice"));
}

TEST(NodeOrder, ALongChainMayBeBackwards) {
  constexpr int kLinks = 50'000;
  OnnxWriter onnx;
  onnx.output("n2_0");
  for (int n = 2; n < kLinks; ++n) onnx.op("Identity", {fmt::format("n{}_0", n + 1)});
  onnx.op("Identity", {onnx.input("x", kFloat, {1, 2})});
  EXPECT_TRUE(close(onnx.load().run({{"x", kX}}).at("y"), kX));
}

/// next = x w + state, and y = -next, where w and state have defaults.
std::string with_defaults() {
  OnnxWriter onnx;
  const std::string w = onnx.input_with_default("w", floats({2, 2}, {0, 1, 1, 0}));
  const std::string state = onnx.input_with_default("state", floats({1, 2}, {10, 20}));
  const std::string next =
      onnx.op("Add", {onnx.op("MatMul", {onnx.input("x", kFloat, {"n", 2}), w}), state});
  onnx.output(onnx.op("Neg", {next}));
  onnx.output(next, "next");
  return onnx.bytes();
}

const Tensor kDouble = floats({2, 2}, {2, 0, 0, 2});

TEST(Defaults, AreConstantsUnlessARunReplacesThem) {
  const Program program = read_program_bytes(bytes_of(with_defaults()));
  ASSERT_EQ(program.inputs().size(), 1);
  EXPECT_TRUE(close(program.defaults().at("state"), Reals{10, 20}));
  const Model model = compile(program, {.cache = false});
  // Only a constant weight and bias make an fc.
  EXPECT_THAT(model.ops(), testing::Contains("fc"));
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(close(model.run({{"x", kX}}).at("next"), Reals{8, 21}));
    EXPECT_TRUE(close(model.run({{"x", kX}, {"w", kDouble}}).at("next"), Reals{12, 16}));
    EXPECT_TRUE(close(model.run({{"x", kX}, {"state", kX}}).at("next"), Reals{-1, -1}));
    EXPECT_TRUE(
        close(model.run({{"x", kX}, {"state", kX}, {"w", kDouble}}).at("next"), Reals{3, -6}));
  }
  EXPECT_EQ(model.compilations(), 4);
  EXPECT_EQ(frontend::find_difference(program, {}, {{"x", kX}, {"w", kDouble}}, 1e-5),
            std::nullopt);
}

TEST(Defaults, AreCheckedLikeOtherInputs) {
  const Model model = load_bytes(bytes_of(with_defaults()));
  EXPECT_THAT([&] { model.run({{"x", kX}, {"w", kDouble.cast(DType::f64)}}); },
              throws<InputError>("input \"w\" is float64[2,2], but the model takes float32"));
  EXPECT_THAT([&] { model.run({{"x", kX}, {"w", kX}}); },
              throws<InputError>("inner dimensions differ"));
  EXPECT_THAT([&] { model.run({{"w", kDouble}}); }, throws<InputError>("\"x\" is missing"));
  EXPECT_THAT([&] { model.run({{"x", kX}, {"v", kX}}); },
              throws<InputError>("unknown input \"v\""));
}

TEST(Defaults, StartAStreamAndReturnAfterAFrameThatReplacedThem) {
  const Model model = load_bytes(bytes_of(with_defaults()));
  Stream stream(model, {{"next", "state"}});
  EXPECT_TRUE(close(stream.run({{"x", kX}}).at("y"), Reals{-8, -21}));
  EXPECT_TRUE(close(stream.run({{"x", kX}, {"w", kDouble}}).at("y"), Reals{-10, -17}));
  EXPECT_TRUE(close(stream.run({{"x", kX}}).at("y"), Reals{-8, -18}));
  stream.reset();
  EXPECT_TRUE(close(stream.run({{"x", kX}}).at("y"), Reals{-8, -21}));
}

TEST(Bytes, PaddleProgramsAreToldByTheirContents) {
  PaddleWriter writer;
  writer.input("x", kFloat, {-1, 2}).parameter("w", kDouble);
  writer.op("mul", {{"X", {"x"}}, {"Y", {"w"}}}, {{"Out", {"y"}}}).output("y");
  const std::string params = writer.combined_parameters();
  Pir pir;
  pir.parameter(1, "w", "2,2").input(2, "x", "-1,2").op("1.matmul", {2, 1}, 3).fetch(3, "y");
  const TemporaryFolder folder;
  for (const std::string& text :
       {writer.program(), pir.str(), "\xef\xbb\xbf\r\n" + pir.str(), "\n" + pir.str()}) {
    for (const Program& program :
         {read_program_bytes(bytes_of(text), {}, bytes_of(params)),
          read_program_bytes(bytes_of(text), {folder.write("params", params)})}) {
      EXPECT_TRUE(close(compile(program).run({{"x", kX}}).at("y"), Reals{2, -4}));
    }
    EXPECT_THAT([&] { load_bytes(bytes_of(text)); }, throws<InputError>("parameter file"));
  }
}

TEST(Bytes, ThatAreNoModelAreRefusedWithTheCause) {
  const auto loading = [](const std::string& text) { return [=] { load_bytes(bytes_of(text)); }; };
  EXPECT_THAT(loading(""), throws<FileError>("it is empty"));
  EXPECT_THAT(loading("model.onnx"), throws<FileError>("not an ONNX model"));
  EXPECT_THAT(loading("version https://git-lfs.github.com/spec/v1\n"),
              throws<FileError>("Git LFS"));
  EXPECT_THAT(loading(with_defaults().substr(0, 40)), throws<FileError>("truncated"));
}

TEST(Bytes, LoadFromCWithTheirDefaults) {
  std::string file = with_defaults();
  const char* options[] = {"flush-denormals=1", nullptr};
  cinter_model* model = nullptr;
  EXPECT_EQ(cinter_model_load_bytes(nullptr, 4, nullptr, 0, options, &model), CINTER_BAD_INPUT);
  ASSERT_EQ(cinter_model_load_bytes(file.data(), file.size(), nullptr, 0, options, &model),
            CINTER_OK);
  std::ranges::fill(file, 0);
  EXPECT_EQ(cinter_model_input_count(model), 1);
  EXPECT_EQ(cinter_model_default_count(model), 2);
  cinter_tensor state{}, next{};
  EXPECT_EQ(cinter_model_default(model, 2, &state), CINTER_BAD_INPUT);
  ASSERT_EQ(cinter_model_default(model, 0, &state), CINTER_OK);
  EXPECT_STREQ(state.name, "state");
  EXPECT_EQ(static_cast<const float*>(state.data)[1], 20);

  float values[] = {1e-40F, 0};
  state.data = values;
  cinter_tensor inputs[] = {state, state};
  inputs[0].name = "x";
  cinter_context* context = nullptr;
  ASSERT_EQ(cinter_context_new(model, &context), CINTER_OK);
  ASSERT_EQ(cinter_context_run(context, inputs, 2), CINTER_OK) << cinter_last_error();
  ASSERT_EQ(cinter_context_output(context, "next", &next), CINTER_OK);
  const auto* got = static_cast<const uint32_t*>(next.data);
  EXPECT_EQ(got[0] | got[1], 0);
  cinter_context_free(context);
  cinter_model_free(model);
}

}  // namespace
}  // namespace cinter::test
