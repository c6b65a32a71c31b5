// Single operators, with oneDNN's own primitives beside those that it has.
#include "benchmarks/harness.h"
#include "examples/minimal_gated_unit.h"
#include "frontend/compile/pipeline.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/math.h"
#include "hlir/ops/normalization.h"
#include "hlir/ops/recurrent.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/shape.h"

namespace cinter::bench {
namespace {

using Graph = std::function<Value(const Value&)>;

/// `function` of one float32 input with an open row count.
Program program_of(int64_t width, const Graph& function) {
  const Shape shape = {"rows", width};
  const auto trace = [=] {
    return std::vector<hlir::Output>{
        {"y", function(hlir::Trace::current().input("x", {DType::f32, shape}))}};
  };
  return Program(
      std::make_shared<frontend::Source>(frontend::Source{.name = "benchmark",
                                                          .inputs = {{"x", DType::f32, shape}},
                                                          .outputs = {"y"},
                                                          .trace = trace}));
}

Program gru_program(const GruSize& size) {
  return program_of(size.width, [size](Value x) {
    const int64_t d = size.directions, h = size.hidden;
    std::vector directions = {hlir::Direction::forward, hlir::Direction::reverse};
    directions.resize(d);
    const auto weight = [](std::vector<int64_t> shape, int64_t fan_in) {
      return hlir::constant(random_tensor(std::move(shape), fan_in));
    };
    for (int64_t layer = 0; layer < size.layers; ++layer) {
      const int64_t width = x.dim(1).constant().value();
      const hlir::GruCell cell{
          {weight({d, width, 3 * h}, width), weight({d, h, 3 * h}, h), weight({d, 3 * h}, h)},
          size.reset_after_product};
      x = hlir::flatten_at(recur(cell, hlir::Sequences::of(x), directions, x).outputs[0], 1);
    }
    return x;
  });
}

const std::vector<GruSize> kGrus = {{"embed_h512", 16, 64, 512},
                                    {"bi_h32", 96, 32, 32, 2},
                                    {"bi_h128", 384, 128, 128, 2},
                                    {"torch_h256", 100, 80, 256, 1, 1, true},
                                    {"tagger_1", 32, 128, 128, 2, 2}};

void add_products(int threads) {
  for (const FcSize size : {FcSize{1, 128, 128}, {37, 53, 101}, {4096, 128, 128}}) {
    add("fc_mish/" + size.name() + "/cinter", threads, size.flops(), [=] {
      return runs_of(size.program(Activation::mish()), {.threads = threads},
                     random_tensor({size.rows, size.inner}));
    });
    add("fc_mish/" + size.name() + "/onednn", threads, size.flops(),
        [=] { return onednn_fc_mish(size, threads); });
  }
  for (const GruSize& size : kGrus) {
    add(std::string("gru/") + size.name + "/cinter", threads, size.flops(), [=] {
      return runs_of(gru_program(size), {.threads = threads},
                     random_tensor({size.steps, size.width}));
    });
    add(std::string("gru/") + size.name + "/onednn", threads, size.flops(),
        [=] { return onednn_gru(size, threads); });
  }
}

void add_precisions(int threads) {
  const GruSize& size = kGrus[0];
  const Isa widening = runtime::host_supports(Isa::avx512) ? Isa::avx512 : Isa::native;
  for (const auto& [name, isa, precision] : {std::tuple("f32", Isa::native, Precision::f32),
                                             {"bf16", Isa::native, Precision::bf16},
                                             {"widened", widening, Precision::bf16}}) {
    add(std::string("precision/") + size.name + "/" + name, threads, 0,
        [size, with = Options{.threads = threads, .isa = isa, .precision = precision}] {
          return runs_of(gru_program(size), with, random_tensor({size.steps, size.width}));
        });
  }
}

/// A user's cell beside the built-in GRU. The rates say what each pays for a multiply-add.
void add_cells(int threads) {
  for (const int64_t hidden : {64, 128, 256}) {
    const GruSize size{"", 200, hidden, hidden};
    const std::string name = "cell/h" + std::to_string(hidden);
    const auto runs = [=](const Program& program) {
      return runs_of(program, {.threads = threads}, random_tensor({size.steps, hidden}));
    };
    add(name + "/gru", threads, size.flops(), [=] { return runs(gru_program(size)); });
    add(name + "/minimal_gated_unit", threads, size.flops() * 2 / 3,
        [=] { return runs(example::MinimalGatedUnit{hidden, hidden}.build()); });
  }
}

void add_maps(int threads) {
  using namespace hlir;
  const std::vector<std::pair<std::string, Graph>> cases = {
      {"elementwise/scale_and_shift", [](const Value& x) { return x * 0.5 + 1; }},
      {"elementwise/transpose", [](const Value& x) { return transpose(x, {1, 0}); }},
      {"reduce/row_sums", [](const Value& x) { return reduce(Combine::sum, x, {1}); }},
      {"reduce/column_maxima", [](const Value& x) { return reduce(Combine::max, x, {0}); }},
      {"softmax/rows", [](const Value& x) { return softmax(x, {1}); }},
      {"math/exp", [](const Value& x) { return exp(x); }},
      {"math/log", [](const Value& x) { return log(abs(x)); }},
      {"math/tanh", [](const Value& x) { return tanh(x); }},
      {"math/sigmoid", [](const Value& x) { return sigmoid(x); }},
      {"math/erf", [](const Value& x) { return erf(x); }},
      {"math/sin", [](const Value& x) { return map(ScalarOp::sin, {x}); }},
      {"math/pow", [](const Value& x) { return pow(abs(x), 0.3); }}};
  for (const auto& [name, function] : cases) {
    add(name + "_128x512/cinter", threads, 0, [threads, graph = function] {
      return runs_of(program_of(512, graph), {.threads = threads}, random_tensor({128, 512}));
    });
  }
}

void add_compiles() {
  add("compile/fc_mish/cinter", 1, 0,
      [] { return compiles(FcSize{1, 128, 128}.program(Activation::mish())); });
  add("compile/gru_bi_h128/cinter", 1, 0, [] { return compiles(gru_program(kGrus[2])); });
}

[[maybe_unused]] const bool kAdded = [] {
  for (const int threads : {1, 2}) {
    add_products(threads);
    add_precisions(threads);
    add_cells(threads);
    add_maps(threads);
  }
  add_compiles();
  return true;
}();

}  // namespace
}  // namespace cinter::bench
