#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "runtime/support.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

class CommandLine : public testing::Test {
 protected:
  CommandLine() {
    OnnxWriter file;
    const auto rows =
        file.op("Gather", {file.constant(table), file.input("ids", DType::i64, {"rows"})});
    const auto product = file.op(
        "MatMul",
        {file.op("Add", {rows, file.input("x", DType::f32, {"rows", 4})}), file.constant(weight)});
    file.output(file.op("Relu", {file.op("Add", {product, file.constant(bias)})}));
    model = folder.write("my model é.onnx", file.bytes());
  }

  std::string input(const std::string& name, const Tensor& tensor) const {
    return name + "=" + folder.write(name + ".npy", formats::to_npy(tensor)).string();
  }

  Outcome run(const Tensor& ids, const Tensor& x, const Words& more = {}) const {
    Words words = {"run",     model,         "--input",  input("ids", ids),
                   "--input", input("x", x), "--output", "y=" + result};
    append(words, more);
    return run_cinter(words);
  }

  void expect_refusal(const Outcome& outcome, const Words& mentions) const {
    EXPECT_EQ(outcome.status, 1);
    for (const std::string& text : mentions) EXPECT_THAT(outcome.err, HasSubstr(text));
    EXPECT_FALSE(std::filesystem::exists(result));
  }

  TemporaryFolder folder;
  Random random;
  Tensor table = random.normal({5, 4}), weight = random.weight({4, 3}), bias = random.normal({3});
  Tensor ids = Tensor::from({2}, Ints{4, 0}), x = random.normal({2, 4});
  std::string model, result = folder.path() / "y.npy";
};

TEST_F(CommandLine, RunWritesTheRightValuesAndConvertsNumPysDefaults) {
  const Outcome outcome = run(ids.cast(DType::i32), x.cast(DType::f64));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("converted input \"x\" from float64"));
  Reals sums = reals_of(x);
  for (int64_t n = 0; n < 8; ++n) sums[n] += table.at(ids.at(n / 4).integer() * 4 + n % 4).real();
  Reals expected = reals_of(reference_product(Tensor::from({2, 4}, sums), weight, bias));
  for (double& value : expected) value = std::max(value, 0.0);
  EXPECT_TRUE(close(formats::parse_npy(formats::read_file(result)), expected));
}

TEST_F(CommandLine, BadInputsEndWithStatusOneAndTheCause) {
  expect_refusal(run(ids, random.normal({2, 5})), {"\"x\" is float32[2,5]", "float32[rows,4]"});
  expect_refusal(run(ids, random.normal({3, 4})), {"\"x\" is float32[3,4]", "rows is 2"});
  expect_refusal(run(ids, random.normal({8})), {"\"x\" is float32[8]"});
  expect_refusal(run(x, x), {"\"ids\" is float32[2,4]", "int64"});
  expect_refusal(run(ids, x, {"--input", input("z", x)}),
                 {"unknown input \"z\"", "\"ids\", \"x\""});
  expect_refusal(run(ids, x, {"--lod", "ids=0,3"}), {"\"ids\"", "[0,3]", "row count 2"});
  expect_refusal(run(ids, x, {"--lod", "ids=0,2,1,2"}), {"must not decrease"});
  expect_refusal(run(Tensor::from({2}, Ints{1, 77}), x), {"Gather", "77"});
  expect_refusal(run(ids, x, {"--output", "nothing=" + result}), {"no tensor named \"nothing\""});
  expect_refusal(run(ids, x, {"--output", "y=" + (folder.path() / "no/such/y.npy").string()}),
                 {"cannot write"});
  expect_refusal(run(ids, x, {"--passes", "best_pass"}), {"unknown pass \"best_pass\""});
  expect_refusal(run_cinter({"run", model}), {"\"ids\" is missing"});
}

TEST_F(CommandLine, DamagedFilesAreNamed) {
  const std::string whole = formats::read_file(model);
  const std::string tensor = formats::to_npy(x);
  expect_refusal(run_cinter({"run", folder.write("cut.onnx", whole.substr(0, whole.size() / 2))}),
                 {"cut.onnx", "truncated"});
  expect_refusal(run_cinter({"run", folder.write("empty.onnx", "")}), {"empty.onnx", "empty"});
  expect_refusal(
      run_cinter({"run", folder.write("lfs.onnx", "version https://git-lfs.github.com/spec/v1\n")}),
      {"Git LFS pointer"});
  expect_refusal(run_cinter({"run", folder.path() / "absent.onnx"}),
                 {"absent.onnx", "No such file"});
  const std::string cut = folder.write("cut.npy", tensor.substr(0, tensor.size() - 1));
  expect_refusal(run_cinter({"run", model, "--input", "x=" + cut}), {"cut.npy", "truncated"});
}

TEST_F(CommandLine, AllUnsupportedOpsAreListedAtOnce) {
  OnnxWriter file;
  file.output(file.op(
      "Relu", {file.op("Levitate", {file.op("Teleport", {file.input("x", DType::f32, {1})})})},
      {{"colour", "red"}}));
  expect_refusal(run_cinter({"explain", folder.write("odd.onnx", file.bytes())}),
                 {"Teleport, in node \"n1\"", "Levitate, in node \"n2\"", "\"colour\" of Relu"});
}

TEST_F(CommandLine, WrongUsageEndsWithStatusTwo) {
  for (const Words& words : {Words{},
                             {"run"},
                             {"fly", model},
                             {"run", model, "--threads", "0"},
                             {"run", model, "--input", "x"},
                             {"bench", model, "--shape", "x=2by4"}}) {
    EXPECT_EQ(run_cinter(words).status, 2) << join(words, " ");
  }
}

TEST_F(CommandLine, ExplainAndBenchDescribeTheModel) {
  EXPECT_THAT(run_cinter({"explain", model}).out, HasSubstr("fc_fuse_pass fired"));
  EXPECT_THAT(run_cinter({"explain", model, "--json"}).out,
              HasSubstr(R"("ops":["Gather","Add","fc"])"));
  EXPECT_THAT(run_cinter({"explain", model, "--json", "--passes", "none"}).out,
              HasSubstr(R"("matmul","Add","relu"])"));
  EXPECT_THAT(run_cinter({"explain", model, "--dot"}).out, HasSubstr("-> output0"));
  for (const auto& [stage, text] : std::map<std::string, std::string>{{"graph", "= matmul ("},
                                                                      {"fused", "= fc ("},
                                                                      {"plan", "runner-up: "},
                                                                      {"loops", "sum(k < 4"},
                                                                      {"llvm", "@llvm.fmuladd"},
                                                                      {"asm", "cinter_run:"}}) {
    EXPECT_THAT(run_cinter({"explain", model, "--stage", stage}).out, HasSubstr(text));
  }
  const Outcome timed =
      run_cinter({"bench", model, "--shape", "x=7x4", "--seconds", "0.01", "--json", "--profile"});
  for (const char* key : {"median_us", "min_us", "p99_us", "runs", "compile_ms", "cached",
                          "threads", "isa", "kernel"}) {
    EXPECT_THAT(timed.out, HasSubstr(fmt::format("\"{}\":", key))) << timed.err;
  }
}

TEST(TrainedModels, LacsFourGrusBecomeOneMultiGru) {
  if (!models_folder()) GTEST_SKIP() << "CINTER_MODELS is not set";
  EXPECT_THAT(run_cinter({"explain", *models_folder() / "lac_seg"}).out,
              HasSubstr("ops: lookup_table, multi_gru, fc, crf_decoding\n"));
}

}  // namespace
}  // namespace cinter::test
