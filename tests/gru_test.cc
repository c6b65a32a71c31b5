#include <utility>

#include "frontend/compile/pipeline.h"
#include "tests/support/generated.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

const std::vector<Ints> kBatches = {{0, 1},
                                    {0, 9},
                                    {0, 0},
                                    {0, 0, 2, 7, 7, 8, 8},
                                    {0, 3, 4, 9, 11, 11, 30, 32, 33, 40, 44, 45, 47, 52}};

Tensor transposed(const Tensor& matrix) {
  const int64_t rows = matrix.shape()[0], columns = matrix.shape()[1];
  Tensor result(matrix.dtype(), {columns, rows});
  for (int64_t n = 0; n < matrix.size(); ++n)
    result.set(n % columns * rows + n / columns, matrix.at(n));
  return result;
}

Tensor stacked(const std::vector<Tensor>& parts) {
  Reals values;
  for (const Tensor& part : parts) append(values, reals_of(part));
  Ints shape = parts[0].shape();
  shape.insert(shape.begin(), std::ssize(parts));
  return floats(shape, values);
}

Program program_of(const OnnxWriter& file) { return read_program_bytes(bytes_of(file.bytes())); }

/// The loops of the last scan, from its time loop on.
std::string time_loop_of(const Program& program) {
  std::string loop;
  for (const std::string& step : steps_of(program)) {
    if (testing::Value(step, is_scan())) loop = step.substr(step.find("for t in"));
  }
  return loop;
}

Tensor run_on(const Model& model, const Tensors& inputs, int threads,
              const std::string& name = "y") {
  Context context(model);
  context.set_threads(threads);
  Tensors outputs;
  context.run(inputs, outputs);
  return outputs.at(name);
}

class GruConformance : public testing::TestWithParam<int64_t> {};
INSTANTIATE_TEST_SUITE_P(HiddenSize, GruConformance, testing::Values(1, 15, 17, 134));

// The reset acts before the product. One program holds both directions and update conventions.
TEST_P(GruConformance, RaggedBatchesMatchFloat64) {
  const int64_t hidden = GetParam(), width = 13;
  Random random(hidden);
  const Tensor wx = random.weight({width, 3 * hidden}), wh = random.weight({hidden, 3 * hidden});
  const Tensor bias = random.normal({1, 3 * hidden});
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", width}, "x");
  const Value h0 = net.create_input(DType::f32, {"batch", hidden}, "h0");
  const Value projected = net.add(net.mul(x, net.constant(wx)), net.constant(bias));
  const std::vector<GruOptions> forms = {
      {false, false}, {true, false}, {false, true}, {true, true}};
  std::vector<std::pair<std::string, Value>> outputs;
  for (const GruOptions& form : forms) {
    outputs.emplace_back(std::to_string(outputs.size()),
                         net.gru(projected, net.constant(in_two_blocks(wh)), {}, h0, form));
  }
  const Model model = compile(net.build(outputs), options());

  for (const Ints& offsets : kBatches) {
    const Tensors inputs = {{"x", random.normal({offsets.back(), width}).set_offsets(offsets)},
                            {"h0", random.normal({std::ssize(offsets) - 1, hidden}, 0.5)}};
    for (size_t n = 0; n < forms.size(); ++n) {
      const ReferenceGru reference{.recurrent = wh,
                                   .initial = inputs.at("h0"),
                                   .reverse = forms[n].is_reverse,
                                   .update_keeps_state = forms[n].origin_mode};
      const Tensor expected = reference.run(reference_product(inputs.at("x"), wx, bias), offsets);
      for (const int threads : {1, 2}) {
        const Tensor got = run_on(model, inputs, threads, std::to_string(n));
        EXPECT_TRUE(close(got, expected)) << "form " << n << ", " << threads << " threads";
        EXPECT_EQ(got.offsets(), offsets);
      }
    }
  }
  EXPECT_EQ(model.compilations(), 1) << "new lengths and batch sizes must reuse the code";
}

/// A bidirectional ONNX GRU with lengths and initial states, beside its float64 meaning.
struct PaddedGru {
  static constexpr int64_t kWidth = 7;
  int64_t hidden;
  bool reset_after_product;
  Random random{static_cast<uint64_t>(hidden)};
  std::vector<Tensor> wx = {random.weight({kWidth, 3 * hidden}),
                            random.weight({kWidth, 3 * hidden})};
  std::vector<Tensor> wh = {random.weight({hidden, 3 * hidden}),
                            random.weight({hidden, 3 * hidden})};
  std::vector<Tensor> biases = {random.normal({6 * hidden}, 0.5), random.normal({6 * hidden}, 0.5)};

  Model load() const { return compile(program(), options()); }

  Program program() const {
    OnnxWriter file;
    const auto results =
        file.ops("GRU", 2,
                 {file.input("x", DType::f32, {"time", "batch", kWidth}),
                  file.constant(stacked({transposed(wx[0]), transposed(wx[1])})),
                  file.constant(stacked({transposed(wh[0]), transposed(wh[1])})),
                  file.constant(stacked(biases)), file.input("lengths", DType::i32, {"batch"}),
                  file.input("h0", DType::f32, {2, "batch", hidden})},
                 {{"hidden_size", hidden},
                  {"direction", "bidirectional"},
                  {"linear_before_reset", int64_t{reset_after_product}}});
    file.output(results[0], "y");
    file.output(results[1], "last");
    return program_of(file);
  }

  /// The states of one sequence in one direction.
  Reals states(int64_t d, const Reals& rows, const Reals& initial) const {
    const Reals both = reals_of(biases[d]);
    Reals sums(3 * hidden);
    for (int64_t j = 0; j < 3 * hidden; ++j)
      sums[j] = both[j] + (j < 2 * hidden ? both[3 * hidden + j] : 0);
    const ReferenceGru reference{wh[d],
                                 Tensor::from({hidden}, Reals(both.end() - hidden, both.end())),
                                 Tensor::from({hidden}, initial),
                                 d == 1,
                                 reset_after_product,
                                 true};
    const int64_t length = std::ssize(rows) / kWidth;
    return reals_of(reference.run(reference_product(Tensor::from({length, kWidth}, rows), wx[d],
                                                    Tensor::from({3 * hidden}, sums)),
                                  {0, length}));
  }

  std::pair<Reals, Reals> expected(const Tensors& inputs) const {
    const int64_t steps = inputs.at("x").shape()[0], batch = inputs.at("x").shape()[1];
    const Reals x = reals_of(inputs.at("x")), h0 = reals_of(inputs.at("h0"));
    Reals y(steps * 2 * batch * hidden), last(2 * batch * hidden);
    for (int64_t b = 0; b < batch; ++b) {
      const int64_t length = inputs.at("lengths").at(b).integer();
      Reals rows;
      for (int64_t t = 0; t < length; ++t)
        append(rows, std::span(x).subspan((t * batch + b) * kWidth, kWidth));
      for (int64_t d = 0; d < 2 && length > 0; ++d) {
        const int64_t at = (d * batch + b) * hidden;
        const Reals h = states(d, rows, {h0.begin() + at, h0.begin() + at + hidden});
        for (int64_t t = 0; t < length; ++t)
          std::copy_n(&h[t * hidden], hidden, &y[t * 2 * batch * hidden + at]);
        std::copy_n(&h[(d == 0 ? length - 1 : 0) * hidden], hidden, &last[at]);
      }
    }
    return {y, last};
  }
};

TEST_P(GruConformance, PaddedBatchesMatchFloat64InBothResetForms) {
  for (const bool reset_after_product : {false, true}) {
    PaddedGru gru{GetParam(), reset_after_product};
    const Model model = gru.load();
    for (const std::vector<int32_t>& lengths :
         {std::vector{5}, {0}, {2, 5, 1}, {0, 9, 3, 0, 7, 9, 1, 4, 4, 8, 0}}) {
      const auto batch = std::ssize(lengths);
      const Tensors inputs = {
          {"x", gru.random.normal({std::ranges::max(lengths) + 1, batch, PaddedGru::kWidth})},
          {"lengths", Tensor::from({batch}, lengths)},
          {"h0", gru.random.normal({2, batch, gru.hidden}, 0.5)}};
      const auto [y, last] = gru.expected(inputs);
      // More threads than directions makes teams, which share each step.
      for (const int threads : {1, 2, 5}) {
        EXPECT_TRUE(close(run_on(model, inputs, threads), y)) << threads << " threads";
        EXPECT_TRUE(close(run_on(model, inputs, threads, "last"), last)) << threads << " threads";
      }
    }
    EXPECT_EQ(model.compilations(), 1);
  }
}

TEST(WideGruConformance, ThreadsShareTheDirectionsAndThenEachStep) {
  const Program program = PaddedGru{134, false}.program();
  EXPECT_THAT(steps_of(program),
              Contains(testing::ContainsRegex("parallel for d in [^\n]*\n *for t in")));
  EXPECT_THAT(time_loop_of(program), HasSubstr("parallel for"));
}

TEST(NarrowGruConformance, ALargeBatchRunsAcrossTheLanes) {
  constexpr int64_t kSteps = 5, kBatch = 37, kWidth = 6;
  const int vector_bytes = runtime::Target::of(options()).vector_bytes();
  for (const int64_t hidden : {1, 3, 8}) {
    Random random(hidden);
    const Tensor wx = random.weight({kWidth, 3 * hidden}), wh = random.weight({hidden, 3 * hidden});
    OnnxWriter file;
    const auto states = file.op("GRU", {file.input("x", DType::f32, {"time", kBatch, kWidth}),
                                        file.constant(stacked({transposed(wx)})),
                                        file.constant(stacked({transposed(wh)}))});
    file.output(file.op("Relu", {states}));
    // The loop over the batch is i. It gets the lanes if a state would fill at most half of them.
    const bool is_narrow = hidden * size_of(DType::f32) <= vector_bytes / 2;
    const std::string loop = time_loop_of(program_of(file));
    EXPECT_EQ(testing::Value(loop, HasSubstr("lanes of i")), is_narrow) << loop;
    EXPECT_EQ(testing::Value(loop, testing::ContainsRegex("lanes of [^i]")), !is_narrow) << loop;
    const Tensor x = random.normal({kSteps, kBatch, kWidth});
    const Reals all = reals_of(x);
    Reals expected(kSteps * kBatch * hidden);
    for (int64_t b = 0; b < kBatch; ++b) {
      Reals rows;
      for (int64_t t = 0; t < kSteps; ++t)
        append(rows, std::span(all).subspan((t * kBatch + b) * kWidth, kWidth));
      const Tensor h = ReferenceGru{.recurrent = wh, .update_keeps_state = true}.run(
          reference_product(Tensor::from({kSteps, kWidth}, rows), wx), {0, kSteps});
      for (int64_t n = 0; n < h.size(); ++n)
        expected[(n / hidden * kBatch + b) * hidden + n % hidden] = std::max(h.at(n).real(), 0.0);
    }
    EXPECT_TRUE(close(file.load().run({{"x", x}}).at("y"), expected));
  }
}

TEST(StackedGruConformance, RowsStayPackedBetweenLayersOfTheSameLengths) {
  for (const std::string second : {"lengths", "others"}) {
    Random random;
    OnnxWriter file;
    std::string x = file.input("x", DType::f32, {"time", "batch", 6});
    file.input("lengths", DType::i32, {"batch"});
    file.input("others", DType::i32, {"batch"});
    for (const std::string& lengths : {std::string("lengths"), second}) {
      x = file.op("GRU",
                  {x, file.constant(random.normal({2, 9, 6}, 0.4)),
                   file.constant(random.normal({2, 9, 3}, 0.6)), "", lengths},
                  {{"direction", std::string("bidirectional")}});
      x = file.op("Reshape", {file.op("Transpose", {x}, {{"perm", Ints{0, 2, 1, 3}}}),
                              file.constant(Tensor::from({3}, Ints{0, 0, 6}))});
    }
    file.output(x);
    const TemporaryFolder folder;
    const Program program = read_program(folder.write("model.onnx", file.bytes()));
    const auto unpacks_rows = [](const hlir::NodePtr& node) {
      return hlir::as<hlir::Scatter>(Value(node)) && Value(node).dtype() == DType::f32;
    };
    EXPECT_EQ(std::ranges::count_if(frontend::lower(program.source(), {}).primitives.nodes(),
                                    unpacks_rows),
              second == "lengths" ? 1 : 2);
    const Tensors inputs = {{"x", random.normal({5, 3, 6})},
                            {"lengths", Tensor::from({3}, std::vector{2, 0, 4})},
                            {"others", Tensor::from({3}, std::vector{4, 2, 0})}};
    EXPECT_TRUE(close(compile(program, options()).run(inputs).at("y"),
                      frontend::interpret(program.source(), inputs).at("y")));
  }
}

bool multiplies(const Program& program) {
  return testing::Value(steps_of(program), Contains(testing::AnyOf(HasSubstr("sum("), "oneDNN")));
}

TEST(TableConformance, AnEmbeddingTimesAWeightIsLookedUp) {
  Random random;
  const Tensor table = random.normal({11, 20}), weight = random.weight({20, 33});
  NetBuilder net;
  const Value ids = net.create_input(DType::i64, {"rows"}, "ids");
  const Program program = net.build(
      {{"y", net.mul(net.lookup_table_v2(net.constant(table), ids), net.constant(weight))}});
  EXPECT_FALSE(multiplies(program));
  const Reals products = reals_of(reference_product(table, weight));
  Reals expected;
  for (const int64_t id : {10, 0, 4}) append(expected, std::span(products).subspan(id * 33, 33));
  EXPECT_TRUE(
      close(compile(program, options()).run({{"ids", Tensor::from({3}, Ints{10, 0, 4})}}).at("y"),
            expected));
}

TEST(TableConformance, AMaskOfOnesDoesNotHideAnEmbedding) {
  Random random;
  NetBuilder net;
  const Value rows = net.lookup_table_v2(net.constant(random.normal({11, 20})),
                                         net.create_input(DType::i64, {"rows"}, "ids"));
  const Value weight = net.constant(random.weight({20, 33}));
  for (const float kept : {1.0F, 0.5F}) {
    const Value masked = net.multiply(rows, net.constant(Tensor::from({1}, std::vector{kept})));
    EXPECT_EQ(multiplies(net.build({{"y", net.mul(masked, weight)}})), kept != 1);
  }
}

TEST(TableConformance, OneHotRowsTimesAWeightAreLookedUp) {
  for (const float corner : {0.5F, INFINITY}) {
    OnnxWriter file;
    const auto hits = file.op("Equal", {file.input("ids", DType::i32, {"rows", 1}),
                                        file.constant(Tensor::from({3}, std::vector{0, 1, 2}))});
    file.output(file.op("MatMul", {file.op("Cast", {hits}, {{"to", int64_t{1}}}),
                                   file.constant(floats({3, 2}, {1, 2, 3, 4, 5, corner}))}));
    // A lookup would lose the NaN of zero times an infinity.
    EXPECT_EQ(multiplies(program_of(file)), std::isinf(corner));
    const Tensor y =
        file.load().run({{"ids", Tensor::from({4, 1}, std::vector{1, -1, 3, 2})}}).at("y");
    const double zero = 0 * corner;
    EXPECT_TRUE(close(y, Reals{3, 4 + zero, 0, zero, 0, zero, 5, corner}));
  }
}

TEST(Gru, LengthsOutsideTheTimeAxisAreAnError) {
  PaddedGru gru{4, false};
  const Model model = gru.load();
  for (const int32_t length : {-1, 4}) {
    const Tensors inputs = {{"x", gru.random.normal({3, 1, PaddedGru::kWidth})},
                            {"lengths", Tensor::from({1}, std::vector{length})},
                            {"h0", gru.random.normal({2, 1, 4})}};
    EXPECT_THAT([&] { model.run(inputs); },
                throws<InputError>("sequence length " + std::to_string(length)));
  }
}

TEST(ScanConformance, ACellOfOnesOwnMatchesFloat64) {
  constexpr int64_t kSize = 19;
  Random random;
  const Tensor wx = random.weight({kSize, kSize}), wh = random.weight({kSize, kSize});
  const Tensor start = random.normal({1, kSize});
  NetBuilder net;
  const auto [last, all] =
      net.scan({net.create_input(DType::f32, {"rows", kSize}, "x")}, {net.constant(start)},
               [&](const Values& x, const Values& h) {
                 const Value next = net.tanh(net.add(net.matmul(x[0], net.constant(wx)),
                                                     net.matmul(h[0], net.constant(wh))));
                 return NetBuilder::StepResults{{next}, {net.subtract(next, h[0])}};
               });
  const Ints offsets = {0, 3, 3, 8};
  const Tensor x = random.normal({8, kSize}).set_offsets(offsets);
  const Tensors got =
      compile(net.build({{"last", last[0]}, {"changes", all[0]}}), options()).run({{"x", x}});

  const Reals projected = reals_of(reference_product(x, wx));
  Reals finals, changes;
  for (size_t s = 0; s + 1 < offsets.size(); ++s) {
    Reals h = reals_of(start);
    for (int64_t row = offsets[s]; row < offsets[s + 1]; ++row) {
      const Reals product = reals_of(reference_product(Tensor::from({1, kSize}, h), wh));
      for (int64_t j = 0; j < kSize; ++j) {
        const double next = std::tanh(projected[row * kSize + j] + product[j]);
        changes.push_back(next - std::exchange(h[j], next));
      }
    }
    append(finals, h);
  }
  EXPECT_TRUE(close(got.at("last"), finals));
  EXPECT_TRUE(close(got.at("changes"), changes));
}

TEST(Scan, AStepThatMixesSequencesIsRefused) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", 4}, "x");
  const auto mixing = [&](const Values& in, const Values&) {
    return NetBuilder::StepResults{{}, {net.matmul(net.matmul(in[0], in[0], false, true), in[0])}};
  };
  EXPECT_THAT([&] { net.scan({x}, {}, mixing); }, throws<ShapeError>("own row"));
}

}  // namespace
}  // namespace cinter::test
