#include <thread>

#include "backends/onednn/gemm.h"
#include "frontend/compile/pipeline.h"
#include "hlir/lowering/lower.h"
#include "hlir/tracing/stacking.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

const Options kOneDnn{.gemm = Gemm::onednn};

int count_products(const lang::Module& module) {
  return static_cast<int>(std::ranges::count_if(module.calls, [](const lang::Call& call) {
    const auto* routine = std::get_if<lang::CallRoutine>(&call.what);
    return routine != nullptr && routine->symbol == runtime::kGemmSymbol;
  }));
}

int count_products(const Program& program, const Options& with) {
  return count_products(frontend::lower(program.source(), with).module);
}

Model on_onednn(const Program& program) {
  EXPECT_EQ(count_products(program, kOneDnn), 1);
  return compile(program, kOneDnn);
}

Program fc_program(const Tensor& weight, const Tensor& bias, const Activation& activation = {}) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", weight.shape()[0]}, "x");
  return net.build({{"y", net.fc(x, net.constant(weight), net.constant(bias), 1, activation)}});
}

TEST(OneDnn, EpiloguesKeepNanAndTheirAccuracy) {
  RecordProperty("version", backends::onednn_version());
  const std::vector<std::pair<Activation, double (*)(double)>> cases = {
      {Activation::identity(), [](double x) { return x; }},
      {Activation::relu(), [](double x) { return x < 0 ? 0 : x; }},
      {Activation::tanh(), [](double x) { return std::tanh(x); }},
      {Activation::sigmoid(), logistic},
      {Activation::mish(), [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }}};
  const Tensor x = floats({5, 2}, {NAN, 0, -20, 0, 1e-6, 0, 100, 0, 0.5, 0.25});
  const Tensor weight = floats({2, 3}, {1, 1, 1, 1, 2, 3}), bias = floats({3}, {0, 0, 0.5});
  for (const auto& [activation, function] : cases) {
    const Program program = fc_program(weight, bias, activation);
    EXPECT_EQ(count_products(program, kOneDnn), 1);
    EXPECT_EQ(count_products(program, {.gemm = Gemm::jit}), 0);
    const Reals expected = transformed(reals_of(reference_product(x, weight, bias)), function);
    EXPECT_TRUE(close(compile(program, kOneDnn).run({{"x", x}}).at("y"), expected, 0, 1e-6))
        << activation.name();
  }
}

TEST(OneDnn, ThreadsShareTheRowsTheColumnsAndTheBatch) {
  Random random;
  const Tensor weight = random.weight({40, 801}), bias = random.normal({801});
  const Model wide = compile(fc_program(weight, bias), {.threads = 3, .gemm = Gemm::onednn});
  NetBuilder net;
  const Value product = net.matmul(net.create_input(DType::f32, {3, "rows", 40}, "x"),
                                   net.create_input(DType::f32, {3, 40, 267}, "w"));
  const Model batched = compile(net.build({{"y", product}}), {.threads = 2, .gemm = Gemm::onednn});
  for (const int64_t rows : {1, 50, 301}) {
    const Tensor x = random.normal({rows, 40});
    EXPECT_TRUE(close(wide.run({{"x", x}}).at("y"), reference_product(x, weight, bias))) << rows;
    const Tensor xs = random.normal({3, rows, 40}), ws = random.normal({3, 40, 267}, 0.2);
    const Tensor ys = batched.run({{"x", xs}, {"w", ws}}).at("y");
    for (const int n : {0, 1, 2})
      EXPECT_TRUE(close(hlir::entry_of(ys, n),
                        reference_product(hlir::entry_of(xs, n), hlir::entry_of(ws, n))));
  }
}

/// Both factors as they are, times scales of 1.
Program bytes_program(const Tensor& weight) {
  NetBuilder net;
  const Value x = net.create_input(DType::u8, {"rows", weight.shape()[0]}, "x");
  const Value one = net.constant(floats({}, {1}));
  return net.build({{"y", net.matmul(net.dequantize_linear(x, one),
                                     net.dequantize_linear(net.constant(weight), one))}});
}

TEST(OneDnn, GetsProductsOfBytesOnlyWhereTheyAreExact) {
  Random random;
  const Tensor x = random.integers({70, 301}, 0, 255, DType::u8);
  for (const int largest : {64, 127}) {
    const Tensor weight = random.integers({301, 45}, -largest, largest, DType::i8);
    const Program program = bytes_program(weight);
    EXPECT_EQ(count_products(program, kOneDnn),
              largest <= backends::onednn_abilities().largest_weight ? 1 : 0);
    EXPECT_TRUE(close(compile(program, kOneDnn).run({{"x", x}}).at("y"),
                      reference_product(x, weight), 0, 0));
  }
}

TEST(OneDnn, GetsLargeProductsOfBytesByItselfOnlyWithAmx) {
  Random random;
  const Tensor weight = random.integers({512, 512}, -64, 64, DType::i8);
  frontend::Lowered lowered = frontend::lower(bytes_program(weight).source(), {.gemm = Gemm::jit});
  const auto with_amx = +[]() -> const runtime::GemmAbilities& {
    static const runtime::GemmAbilities kAbilities{.largest_weight = 64, .amx = true};
    return kAbilities;
  };
  const auto module = [&](bool may_use_amx) {
    return hlir::lower(lowered.primitives, runtime::Target::of({}),
                       {Gemm::automatic, with_amx, may_use_amx})
        .module;
  };
  EXPECT_EQ(count_products(module(false)), 0);
  const lang::Module before = std::exchange(lowered.module, module(true));
  ASSERT_EQ(count_products(lowered.module), 1);
  lowered.module.sizes = before.sizes;
  runtime::TensorCall call(frontend::link(generate(lowered, frontend::codegen_options({}))));
  for (const int64_t rows : {31, 32}) {
    const Tensor x = random.integers({rows, 512}, 0, 255, DType::u8);
    Tensor y;
    ASSERT_EQ(call.bind(std::array{&x}, 1), std::nullopt);
    call.run(std::array{&y});
    EXPECT_TRUE(close(y, reference_product(x, weight), 0, 0)) << rows;
  }
}

TEST(OneDnn, ServesManyRowCountsFromManyThreads) {
  Random random;
  const Tensor weight = random.weight({53, 101}), bias = random.normal({101});
  const Model model = on_onednn(fc_program(weight, bias));
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      Random own(seed);
      for (const int64_t rows : {0, 1, 2, 3, 5, 16, 17, 33, 64, 130, 300, 1}) {
        const Tensor x = own.normal({rows, 53});
        EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), reference_product(x, weight, bias)));
      }
    });
  }
}

TEST(OneDnn, TwoModelsNeverShareWeights) {
  Random random;
  for (int round = 0; round < 3; ++round) {
    const Tensor weight = random.weight({32, 48}), bias = random.normal({48}),
                 x = random.normal({4, 32});
    EXPECT_TRUE(close(on_onednn(fc_program(weight, bias)).run({{"x", x}}).at("y"),
                      reference_product(x, weight, bias)));
  }
}

TEST(OneDnn, BatchedProductsWithOpenAndEmptySizes) {
  NetBuilder net;
  const Value a = net.create_input(DType::f32, {"batch", "m", "k"}, "a");
  const Program program = net.build(
      {{"y", net.matmul(a, net.create_input(DType::f32, {"batch", "n", "k"}, "b"), false, true)}});
  const Model model = on_onednn(program);
  Random random;
  for (const auto [batch, m, n, k] :
       {std::array<int64_t, 4>{3, 5, 17, 9}, {1, 2, 3, 0}, {0, 2, 3, 4}, {1, 1, 1, 33}}) {
    const Tensor left = random.normal({batch, m, k}), right = random.normal({batch, n, k});
    Reals expected(batch * m * n);
    for (int64_t at = 0; at < std::ssize(expected); ++at) {
      for (int64_t step = 0; step < k; ++step) {
        expected[at] += left.at(at / n * k + step).real() *
                        right.at((at / (m * n) * n + at % n) * k + step).real();
      }
    }
    EXPECT_TRUE(close(model.run({{"a", left}, {"b", right}}).at("y"), expected));
  }
}

TEST(OneDnn, AutoChoosesByTheSizesOfEachRun) {
  Random random;
  const Tensor weight = random.weight({256, 130});
  EXPECT_EQ(count_products(fc_program(weight, random.normal({130})), {}), 0);
  NetBuilder net;
  const Value a = net.create_input(DType::f32, {"rows", 256}, "a");
  const Program program =
      net.build({{"y", net.matmul(a, net.create_input(DType::f32, {256, 130}, "b"))}});
  const lang::Module module = frontend::lower(program.source(), {}).module;
  EXPECT_EQ(count_products(program, {}), 1);
  const Model model = compile(program);
  for (const int64_t rows : {255, 256, 1, 300}) {
    lang::Substitution size;
    size.bind("rows", rows);
    const auto runs = [&](const lang::Call& call) {
      return size(call.condition).constant().value() >= 0;
    };
    ASSERT_EQ(std::ranges::count_if(module.calls, runs), 1);
    EXPECT_EQ(
        std::holds_alternative<lang::CallRoutine>(std::ranges::find_if(module.calls, runs)->what),
        rows >= 256);
    const Tensor x = random.normal({rows, 256});
    EXPECT_TRUE(close(model.run({{"a", x}, {"b", weight}}).at("y"), reference_product(x, weight)));
  }
}

TEST(OneDnn, ComputesAGrusHoistedProjectionInBothPrecisions) {
  Random random;
  const Tensor wx = random.weight({24, 51}), wh = random.weight({17, 51}),
               bias = random.normal({51});
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", 24}, "x");
  const Program program =
      net.build({{"y", net.fusion_gru(x, net.constant(wx), net.constant(in_two_blocks(wh)),
                                      net.constant(bias))}});
  const Tensor input = random.normal({9, 24}).set_offsets({0, 4, 9});
  const Tensor expected = ReferenceGru{wh}.run(reference_product(input, wx, bias), input.offsets());
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::f32, 1e-5), {Precision::bf16, 0.02}}) {
    const Options with{.precision = precision, .gemm = Gemm::onednn};
    EXPECT_EQ(count_products(program, with), 1);
    EXPECT_TRUE(close(compile(program, with).run({{"x", input}}).at("y"), expected, tolerance));
  }
}

}  // namespace
}  // namespace cinter::test
