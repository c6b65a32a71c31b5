// Streams, contexts and the C API. What needs several processes is tested from Python.
#include <thread>
#include <utility>

#include "cinter/c_api.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/paddle_writer.h"

namespace cinter::test {
namespace {

/// total' = total + gain * x, and y = 2 * total'.
Model accumulator() {
  NetBuilder b;
  const Value x = b.create_input(DType::f32, {"batch", 2}, "x");
  const Value gain = b.create_input(DType::f32, {}, "gain");
  const Value next = b.add(b.create_input(DType::f32, {"batch", 2}, "total"), b.multiply(x, gain));
  return compile(b.build({{"y", b.scale(next, 2)}, {"next", next}}));
}

const Tensors kGain = {{"gain", floats({}, {10})}};
const Tensors kFrame = {{"x", floats({1, 2}, {1, -2})}};

TEST(Stream, CarriesStateUntilReset) {
  Stream stream(accumulator(), {{"next", "total"}}, kGain);
  const Tensors first = stream.run(kFrame);
  const Tensors after_one = stream.state();
  for (int n = 2; n <= 4; ++n) EXPECT_TRUE(close(stream.run(kFrame).at("y"), {20. * n, -40. * n}));
  EXPECT_EQ(first.size(), 1);
  EXPECT_TRUE(close(first.at("y"), {20, -40}));
  EXPECT_TRUE(close(after_one.at("total"), {10, -20}));
  for (int round = 0; round < 2; ++round) {
    stream.reset();
    EXPECT_TRUE(close(stream.run(kFrame).at("y"), {20, -40}));
    EXPECT_TRUE(close(stream.run(kFrame).at("y"), {40, -80}));
  }
}

TEST(Stream, WritesIntoTheCallersBufferAndSwapsTwoOfItsOwn) {
  Stream stream(accumulator(), {{"next", "total"}}, kGain);
  std::vector<float> buffer(2);
  Tensors outputs = {{"y", Tensor::view(DType::f32, {1, 2}, buffer.data())}};
  std::vector<const void*> states;
  for (int n = 0; n < 6; ++n) {
    stream.run(kFrame, outputs);
    states.push_back(stream.state().at("total").data());
  }
  EXPECT_THAT(buffer, testing::ElementsAre(120, -240));
  EXPECT_EQ(states[2], states[4]);
  EXPECT_EQ(states[3], states[5]);
}

TEST(Stream, RefusesMisuseAndKeepsItsState) {
  const Model model = accumulator();
  EXPECT_THAT([&] { Stream(model, {{"nxt", "total"}}); }, throws("unknown output \"nxt\""));
  EXPECT_THAT([&] { Stream(model, {{"next", "sum"}}); }, throws("unknown input \"sum\""));
  const Stream::Ties both = {{"next", "total"}, {"y", "total"}};
  EXPECT_THAT([&] { Stream(model, both); }, throws("two outputs"));
  Stream stream(model, {{"next", "total"}}, kGain);
  stream.run(kFrame);
  EXPECT_THAT([&] { stream.run({}); }, throws<InputError>("\"x\" is missing"));
  EXPECT_THAT([&] { stream.run({{"x", floats({1, 3}, {1, 2, 3})}}); }, throws("float32[1,3]"));
  EXPECT_TRUE(close(stream.run(kFrame).at("y"), {40, -80}));
}

TEST(Stream, ManyThreadsShareOneModel) {
  const Model model = accumulator();
  std::vector<Tensor> results(4);
  {
    std::vector<std::jthread> threads;
    for (int t = 0; t < 4; ++t) {
      threads.emplace_back([&, t] {
        Stream stream(model, {{"next", "total"}}, {{"gain", floats({}, {1. * t})}});
        for (int n = 0; n < 1000; ++n) results[t] = stream.run(kFrame).at("y");
      });
    }
  }
  for (int t = 0; t < 4; ++t) EXPECT_TRUE(close(results[t], {2000. * t, -4000. * t}));
  EXPECT_EQ(model.compilations(), 1);
}

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    PaddleWriter writer;
    writer.input("x", DType::f32, {-1, 2}).input("total", DType::f32, {-1, 2});
    writer.op("elementwise_add", {{"X", {"x"}}, {"Y", {"total"}}}, {{"Out", {"next"}}});
    writer.op("scale", {{"X", {"next"}}}, {{"Out", {"y"}}}, {{"scale", 2.0}});
    path = writer.output("y").output("next").write_pdmodel(folder);
    const char* options[] = {"threads=1", nullptr};
    ASSERT_EQ(cinter_model_load(path.c_str(), options, &model), CINTER_OK) << cinter_last_error();
  }
  void TearDown() override {
    cinter_context_free(context);
    cinter_model_free(model);
  }

  std::vector<float> output(const char* name) const {
    cinter_tensor tensor{};
    EXPECT_EQ(cinter_context_output(context, name, &tensor), CINTER_OK) << cinter_last_error();
    const auto* data = static_cast<const float*>(tensor.data);
    return {data, data + (tensor.rank == 2 ? tensor.shape[0] * tensor.shape[1] : 0)};
  }

  static void expect_failure(cinter_status got, cinter_status status, const char* text) {
    EXPECT_EQ(got, status);
    EXPECT_THAT(cinter_last_error(), testing::HasSubstr(text));
  }

  TemporaryFolder folder;
  std::string path;
  cinter_model* model = nullptr;
  cinter_context* context = nullptr;
  const int64_t shape[2] = {1, 2};
  float values[2] = {1, -2};
  cinter_tensor x{"x", CINTER_F32, 2, shape, values};
};

TEST_F(CApi, DescribesAndRunsAModel) {
  ASSERT_EQ(cinter_model_input_count(model), 2);
  cinter_tensor input{};
  ASSERT_EQ(cinter_model_input(model, 1, &input), CINTER_OK);
  EXPECT_STREQ(input.name, "total");
  EXPECT_EQ(input.dtype, CINTER_F32);
  EXPECT_EQ(Ints(input.shape, input.shape + input.rank), (Ints{-1, 2}));
  EXPECT_STREQ(cinter_model_output_name(model, 1), "next");
  EXPECT_EQ(cinter_model_output_name(model, cinter_model_output_count(model)), nullptr);

  ASSERT_EQ(cinter_context_new(model, &context), CINTER_OK);
  const cinter_tensor inputs[] = {x, {"total", CINTER_F32, 2, shape, values}};
  ASSERT_EQ(cinter_context_run(context, inputs, 2), CINTER_OK);
  EXPECT_THAT(output("y"), testing::ElementsAre(4, -8));
}

TEST_F(CApi, StreamsIntoTheCallersBufferAfterTheModelIsFreed) {
  const cinter_tie tie{"next", "total"};
  ASSERT_EQ(cinter_context_new_stream(model, &tie, 1, nullptr, 0, &context), CINTER_OK);
  cinter_model_free(std::exchange(model, nullptr));
  float y[2] = {};
  const cinter_tensor buffer{"y", CINTER_F32, 2, shape, y};
  ASSERT_EQ(cinter_context_bind_output(context, &buffer), CINTER_OK);
  for (int n = 0; n < 3; ++n) ASSERT_EQ(cinter_context_run(context, &x, 1), CINTER_OK);
  EXPECT_THAT(y, testing::ElementsAre(6, -12));
  EXPECT_THAT(output("next"), testing::ElementsAre(3, -6));
  ASSERT_EQ(cinter_context_reset(context), CINTER_OK);
  ASSERT_EQ(cinter_context_run(context, &x, 1), CINTER_OK);
  EXPECT_THAT(output("y"), testing::ElementsAre(2, -4));
}

TEST_F(CApi, TunesAModelAndLoadsTheFile) {
  const cinter_tensor total{"total", CINTER_F32, 2, shape, values};
  const cinter_tensor samples[] = {x, total, total, x};
  const std::string file = folder.path() / "tuning.json", option = "tuning=" + file;
  double error = -1, speed_up = 0;
  ASSERT_EQ(cinter_model_tune(model, samples, 2, 2, 0.01, file.c_str(), &error, &speed_up),
            CINTER_OK)
      << cinter_last_error();
  EXPECT_EQ(error, 0);  // It has no weights.
  EXPECT_EQ(speed_up, 1);
  expect_failure(cinter_model_tune(model, samples, 1, 1, 0.01, file.c_str(), nullptr, nullptr),
                 CINTER_BAD_INPUT, "\"total\" is missing");
  expect_failure(cinter_model_tune_plans(model, samples, 2, 2, -1, file.c_str(), nullptr),
                 CINTER_BAD_INPUT, "the time to tune");
  std::filesystem::remove(file);
  ASSERT_EQ(cinter_model_tune_plans(model, samples, 2, 2, 0.2, file.c_str(), &speed_up), CINTER_OK)
      << cinter_last_error();
  EXPECT_GE(speed_up, 1);
  cinter_model_free(model);
  const char* options[] = {option.c_str(), "precision=int8", "winograd=0", nullptr};
  EXPECT_EQ(cinter_model_load(path.c_str(), options, &model), CINTER_OK) << cinter_last_error();
}

TEST_F(CApi, CancelsARun) {
  OnnxWriter onnx, body(20, "body_");
  onnx.output(onnx.op("Loop", {"", "", onnx.input("x", DType::f32, {"n", 2})}));
  body.input("step", DType::i64, {});
  body.output(body.input("go", DType::boolean, {}), "again");
  body.output(body.op("Neg", {body.input("state", DType::f32, {1, 2})}), "next");
  onnx.attach("Loop", "body", body);
  cinter_model_free(model);
  ASSERT_EQ(cinter_model_load(folder.write("endless.onnx", onnx.bytes()).c_str(), nullptr, &model),
            CINTER_OK)
      << cinter_last_error();
  ASSERT_EQ(cinter_context_new(model, &context), CINTER_OK);
  const std::jthread cancelling([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) cinter_context_cancel(context);
  });
  expect_failure(cinter_context_run(context, &x, 1), CINTER_CANCELLED, "cancelled");
}

TEST_F(CApi, ReportsEveryFailureAsAStatus) {
  cinter_model* other = model;
  expect_failure(cinter_model_load("absent.onnx", nullptr, &other), CINTER_BAD_FILE, "absent.onnx");
  EXPECT_EQ(other, nullptr);
  const char* options[] = {"isa=sse9", nullptr};
  expect_failure(cinter_model_load(path.c_str(), options, &other), CINTER_BAD_INPUT, "sse9");
  expect_failure(cinter_model_load(nullptr, nullptr, &other), CINTER_BAD_INPUT, "NULL");
  expect_failure(cinter_context_run(nullptr, &x, 1), CINTER_BAD_INPUT, "NULL");

  ASSERT_EQ(cinter_context_new(model, &context), CINTER_OK);
  cinter_tensor result{};
  expect_failure(cinter_context_run(context, &x, 1), CINTER_BAD_INPUT, "\"total\" is missing");
  expect_failure(cinter_context_output(context, "y", &result), CINTER_BAD_INPUT, "no run");
  x.dtype = 99;
  expect_failure(cinter_context_run(context, &x, 1), CINTER_BAD_INPUT, "99 is no dtype");
  x = {"x", CINTER_F32, 2, shape, nullptr};
  expect_failure(cinter_context_run(context, &x, 1), CINTER_BAD_INPUT, "no data");
}

}  // namespace
}  // namespace cinter::test
