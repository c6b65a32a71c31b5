// Many streams in one call, from C++ and C.
#include "cinter/c_api.h"
#include "frontend/compile/pipeline.h"
#include "hlir/tracing/stacking.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/random/cases.h"
#include "tests/support/random/graph.h"

namespace cinter::test {
namespace {

using enum DType;
using hlir::entry_of;

/// total' = total + gain * table[id], and y = 2 * total'. Its batch is fixed at 1.
OnnxWriter& add_accumulator(OnnxWriter& onnx) {
  const std::string row = onnx.op(
      "Gather",
      {onnx.constant(floats({3, 2}, {1, -2, 10, -20, NAN, 0})), onnx.input("id", i64, {1})});
  const std::string next = onnx.op("Add", {onnx.input("total", f32, {1, 2}),
                                           onnx.op("Mul", {row, onnx.input("gain", f32, {})})});
  onnx.output(onnx.op("Add", {next, next}));
  onnx.output(next, "next");
  return onnx;
}

Streams accumulators(int64_t count) {
  OnnxWriter onnx;
  return {add_accumulator(onnx).load(), count, {{"next", "total"}}, {{"gain", floats({}, {1})}}};
}

Tensors ids(const Ints& values) { return {{"id", Tensor::from({std::ssize(values), 1}, values)}}; }
Reals total_of(const Streams& streams, int64_t stream) {
  return reals_of(streams.state(stream).at("total"));
}

TEST(Streams, JoinPauseResetAndMove) {
  Streams streams = accumulators(3), elsewhere = accumulators(1);
  EXPECT_TRUE(
      close(streams.run(ids({0, 1, 0})).at("y"), floats({3, 1, 2}, {2, -4, 20, -40, 2, -4})));
  EXPECT_TRUE(close(streams.run(ids({1, 0}), Ints{2, 0}).at("y"), {22, -44, 4, -8}));
  elsewhere.restore(0, streams.state(2));
  streams.reset(2);
  streams.resize(4);
  EXPECT_TRUE(close(streams.run(ids({0, 0, 0, 1})).at("y"), {6, -12, 22, -44, 2, -4, 20, -40}));
  EXPECT_TRUE(close(elsewhere.run(ids({0})).at("y"), {24, -48}));
  EXPECT_EQ(streams.run(ids({}), Ints{}).at("y").size(), 0);
  EXPECT_EQ(streams.why_apart(), "");
}

TEST(Streams, EachMayHaveSettingsOfItsOwn) {
  Streams streams = accumulators(3);
  streams.restore(1, {{"gain", floats({}, {5})}});
  EXPECT_TRUE(close(streams.run(ids({0, 0, 0})).at("y"), {2, -4, 10, -20, 2, -4}));
  EXPECT_TRUE(close(streams.run(ids({0}), Ints{1}).at("y"), {20, -40}));
}

TEST(Streams, ABadFrameChangesNoStateAndNamesItsStream) {
  constexpr int64_t kCount = 500;
  Streams streams = accumulators(kCount);
  Ints frame(kCount);
  streams.run(ids(frame));
  frame[kCount - 3] = 7;
  EXPECT_THAT([&] { streams.run(ids(frame)); }, throws<InputError>("stream 497: "));
  for (int64_t n = 0; n < kCount; ++n) ASSERT_EQ(total_of(streams, n), (Reals{1, -2})) << n;
  frame[kCount - 3] = 2;
  streams.run(ids(frame));
  EXPECT_TRUE(std::isnan(total_of(streams, kCount - 3)[0]));
  for (const int64_t n : {kCount - 4, kCount - 2}) EXPECT_EQ(total_of(streams, n), (Reals{2, -4}));
}

TEST(Streams, RefuseMisuse) {
  Streams streams = accumulators(2);
  EXPECT_THAT([&] { streams.run(ids({0})); }, throws("for the 2 active streams"));
  EXPECT_THAT([&] { streams.run(ids({0, 0}), Ints{1, 1}); }, throws("1 is active twice"));
  EXPECT_THAT([&] { streams.run(ids({0}), Ints{2}); }, throws("no stream 2 among 2"));
  EXPECT_THAT([&] { streams.run({}); }, throws("\"id\" is missing"));
  EXPECT_THAT([&] { streams.reset(-1); }, throws("no stream -1"));
  EXPECT_THAT([&] { streams.resize(-1); }, throws("cannot be -1 streams"));
  EXPECT_THAT([&] { streams.restore(0, {{"total", floats({2}, {1, 2})}}); }, throws("starts as"));
  EXPECT_THAT([&] { streams.restore(0, ids({0})); }, throws("do not hold input \"id\""));
  EXPECT_EQ(total_of(streams, 0), (Reals{0, 0}));
}

TEST(Streams, AnyOrderOfActivityGivesTheSumsOfEach) {
  constexpr int64_t kCount = 130;
  Random random;
  // Nothing in it can fail, so its blocks replace their states one by one.
  NetBuilder b;
  const Value next = b.add(b.create_input(f32, {40}, "total"), b.create_input(f32, {40}, "x"));
  Streams streams(compile(b.build({{"next", next}}), options()), kCount, {{"next", "total"}});
  std::vector<Reals> totals(kCount, Reals(40));
  for (int tick = 0; tick < 60; ++tick) {
    Ints active;
    for (int64_t n = 0; n < kCount; ++n) {
      if (tick % 3 == 0 || random.integer(0, tick % 7) == 0)
        active.push_back(tick % 5 == 0 ? kCount - 1 - n : n);
    }
    const Tensor x = random.integers({std::ssize(active), 40}, -9, 9, f32);
    streams.run({{"x", x}}, active);
    for (int64_t n = 0; n < x.size(); ++n) totals[active[n / 40]][n % 40] += x.at(n).real();
    const int64_t leaving = random.integer(0, kCount - 1);
    streams.reset(leaving);
    totals[leaving] = Reals(40);
  }
  for (int64_t n = 0; n < kCount; ++n) EXPECT_EQ(total_of(streams, n), totals[n]) << n;
}

TEST(Streams, AFrameIsOneSequenceOfARaggedModel) {
  Random random;
  NetBuilder b;
  const Value h =
      b.fusion_gru(b.create_input(f32, {"rows", 5}, "x"), b.constant(random.weight({5, 12})),
                   b.constant(random.weight({4, 12})));
  const Program program = b.build({{"y", h}});
  Streams streams(compile(program, options()), 11, {});
  const Tensor x = random.normal({11, 6, 5}), y = streams.run({{"x", x}}).at("y");
  EXPECT_EQ(streams.why_apart(), "");
  for (int64_t n = 0; n < 11; ++n)
    EXPECT_TRUE(close(entry_of(y, n),
                      frontend::interpret(program.source(), {{"x", entry_of(x, n)}}).at("y")));
}

/// The same values in other places, so that they suit the graph as the sample's do.
Tensor rotations_of(const Tensor& sample, int64_t count) {
  Ints shape = sample.shape();
  shape.insert(shape.begin(), count);
  Tensor all(sample.dtype(), shape);
  for (int64_t n = 0; n < all.size(); ++n)
    all.set(n, sample.at((n + n / sample.size()) % sample.size()));
  return all;
}

struct Verdict {
  /// Empty if there is none.
  std::string fault;
  bool went_together;
};

/// Nothing if the graph draws anew in each run, or does not serve the streams even one at a time,
/// or with one shape.
std::optional<Verdict> judge_streams(const Recipe& recipe) {
  constexpr int64_t kCount = 9;
  Tensors frames;
  std::vector<Tensors> expected(kCount);
  std::optional<RandomGraph> drawn;
  std::optional<Model> model;
  try {
    drawn = build(recipe);
    if (drawn->graph.str().find(lang::run_seed().str()) != std::string::npos) return std::nullopt;
    for (const auto& [name, sample] : drawn->samples[0])
      frames[name] = rotations_of(sample, kCount);
    for (int64_t n = 0; n < kCount; ++n) {
      for (const auto& [name, all] : frames) expected[n][name] = entry_of(all, n);
      expected[n] = frontend::interpret(drawn->source, expected[n]);
      for (const auto& [name, each] : expected[n]) {
        if (each.shape() != expected[0].at(name).shape()) return std::nullopt;
      }
    }
    model = compile(Program(std::make_shared<frontend::Source>(drawn->source)), options());
    model->run(hlir::Stacking{}.first_of(frames));
  } catch (const Error&) {
    return std::nullopt;
  }
  try {
    Streams streams(*model, kCount, {});
    for (const auto& [name, all] : streams.run(frames)) {
      for (int64_t n = 0; n < kCount; ++n) {
        const auto result =
            matches(entry_of(all, n), expected[n].at(name), drawn->exact_outputs.contains(name));
        if (!result) fail<Error>("{} of stream {}: {}", name, n, result.message());
      }
    }
    return Verdict{"", streams.why_apart().empty()};
  } catch (const Error& error) {
    return Verdict{fmt::format("{}\n{}", error.what(), drawn->graph)};
  }
}

TEST(RandomGraphs, EachOfManyStreamsMatchesTheInterpreter) {
  constexpr int64_t kUsualCount = 40;
  const auto fault_of = [](const Recipe& recipe) {
    return judge_streams(recipe).value_or(Verdict{}).fault;
  };
  int64_t cases = 0, together = 0;
  for_each_case(kUsualCount, [&](uint64_t seed) {
    const Recipe recipe = Recipe::draw(seed);
    const std::optional<Verdict> verdict = judge_streams(recipe);
    if (!verdict) return false;
    if (!verdict->fault.empty())
      ADD_FAILURE() << fault_of(
          shrink(recipe, [&](const Recipe& part) { return !fault_of(part).empty(); }));
    together += verdict->went_together ? 1 : 0;
    ++cases;
    return true;
  });
  EXPECT_TRUE(4 * together > cases || cases < kUsualCount) << together << " went together";
}

TEST(Streams, AdvanceAndMoveFromC) {
  OnnxWriter onnx;
  const std::string bytes = add_accumulator(onnx).bytes();
  cinter_model* model = nullptr;
  ASSERT_EQ(cinter_model_load_bytes(bytes.data(), bytes.size(), nullptr, 0, nullptr, &model),
            CINTER_OK);
  float one = 1;
  const cinter_tie tie = {"next", "total"};
  const cinter_tensor gain = {"gain", CINTER_F32, 0, nullptr, &one};
  cinter_streams* streams = nullptr;
  ASSERT_EQ(cinter_streams_new(model, 2, &tie, 1, &gain, 1, &streams), CINTER_OK);
  cinter_model_free(model);
  Ints numbers = {0, 1};
  const Ints shape = {2, 1}, active = {2, 0};
  const cinter_tensor frames = {"id", CINTER_I64, 2, shape.data(), numbers.data()};
  EXPECT_EQ(cinter_streams_run(streams, &frames, 1, nullptr, 0), CINTER_OK);

  const cinter_tensor* state = nullptr;
  size_t count = 0;
  EXPECT_EQ(cinter_streams_state(streams, 1, &state, &count), CINTER_OK);
  EXPECT_EQ(cinter_streams_resize(streams, 3), CINTER_OK);
  EXPECT_EQ(cinter_streams_count(streams), 3);
  EXPECT_EQ(cinter_streams_restore(streams, 2, state, count), CINTER_OK);
  EXPECT_EQ(cinter_streams_reset(streams, 0), CINTER_OK);
  std::vector<float> buffer(4);
  const int64_t size = 4;
  cinter_tensor y = {"y", CINTER_F32, 1, &size, buffer.data()};
  EXPECT_EQ(cinter_streams_bind_output(streams, &y), CINTER_OK);
  EXPECT_EQ(cinter_streams_run(streams, &frames, 1, active.data(), 2), CINTER_OK);
  EXPECT_EQ(cinter_streams_output(streams, "y", &y), CINTER_OK);
  EXPECT_EQ(Ints(y.shape, y.shape + y.rank), (Ints{2, 1, 2}));
  EXPECT_THAT(buffer, testing::ElementsAre(22, -44, 20, -40));

  numbers[1] = 9;
  EXPECT_EQ(cinter_streams_run(streams, &frames, 1, active.data(), 2), CINTER_BAD_INPUT);
  EXPECT_THAT(cinter_last_error(), testing::StartsWith("stream 0: "));
  EXPECT_EQ(cinter_streams_output(streams, "y", &y), CINTER_BAD_INPUT);
  EXPECT_EQ(cinter_streams_reset(nullptr, 0), CINTER_BAD_INPUT);
  cinter_streams_free(streams);
}

}  // namespace
}  // namespace cinter::test
