// The scheduler's decisions, on targets that do not depend on the host.
#include "cinter/lang.h"
#include "cinter/tune.h"
#include "frontend/compile/pipeline.h"
#include "frontend/tune/identity.h"
#include "hlir/lowering/lower.h"
#include "hlir/scheduling/apply.h"
#include "hlir/scheduling/candidates.h"
#include "lang/commands/definitions.h"
#include "tests/support/expected_file.h"
#include "tests/support/generated.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using runtime::Target;

struct Machine {
  Isa isa;
  Precision precision;
  int64_t l1_kib, l2_kib;

  Target target() const {
    return {.features = runtime::named_set(isa).features,
            .l1_bytes = l1_kib << 10,
            .l2_bytes = l2_kib << 10};
  }
};
constexpr std::array kMachines = {Machine{Isa::avx2, Precision::f32, 32, 512},
                                  Machine{Isa::avx512, Precision::f32, 32, 1024},
                                  Machine{Isa::avx2, Precision::int8, 32, 512},
                                  Machine{Isa::avx512_vnni, Precision::int8, 48, 1280},
                                  Machine{Isa::avx512_bf16, Precision::bf16, 48, 2048}};

struct Net {
  Random random;
  NetBuilder b;
  int inputs = 0;

  Value in(const Shape& shape, DType dtype = DType::f32) {
    return b.create_input(dtype, shape, fmt::format("x{}", inputs++));
  }
  Value weight(const Ints& shape) { return b.constant(random.weight(shape)); }
  Value fc(const Dim& rows, int64_t inner, int64_t columns) {
    return b.fc(in({rows, inner}), weight({inner, columns}), weight({columns}));
  }
  Value gru(int64_t hidden) { return b.gru(in({"n", 3 * hidden}), weight({hidden, 3 * hidden})); }
  Value rnn(const char* mode, int64_t gates, const Dim& batch, int64_t hidden) {
    return b.rnn(in({"steps", batch, hidden}), mode,
                 {weight({gates * hidden, hidden}), weight({gates * hidden, hidden})})[0];
  }
};

struct Case {
  const char* name;
  Value (*build)(Net&);
};

const std::vector<Case> kCases = {
    {"fc of one row", [](Net& n) { return n.fc(1, 128, 128); }},
    {"fc of an open batch, with mish", [](Net& n) { return n.b.mish(n.fc("n", 128, 128)); }},
    {"fc of odd sizes", [](Net& n) { return n.fc(37, 53, 101); }},
    {"fc whose weights outgrow L2", [](Net& n) { return n.fc(128, 768, 1024); }},
    {"fc with two columns", [](Net& n) { return n.fc("n", 200, 2); }},
    {"fc with one column", [](Net& n) { return n.fc(4, 512, 1); }},
    {"product of two inputs", [](Net& n) { return n.b.matmul(n.in({64, 96}), n.in({96, 80})); }},
    {"product of two bfloat16 inputs",
     [](Net& n) { return n.b.matmul(n.in({64, 96}, DType::bf16), n.in({96, 80}, DType::bf16)); }},
    {"scores of attention",
     [](Net& n) { return n.b.matmul(n.in({8, "n", 64}), n.in({8, "n", 64}), false, true); }},
    {"small gru", [](Net& n) { return n.gru(32); }},
    {"large gru", [](Net& n) { return n.gru(512); }},
    {"lstm of one sequence", [](Net& n) { return n.rnn("LSTM", 4, 1, 128); }},
    {"narrow gru over a wide batch", [](Net& n) { return n.rnn("GRU", 3, 64, 4); }},
    {"3x3 convolution",
     [](Net& n) {
       return n.b.conv2d(n.in({1, 32, 28, 28}), n.weight({64, 32, 3, 3}), {1, 1}, {1, 1});
     }},
    {"1x1 convolution",
     [](Net& n) { return n.b.conv2d(n.in({1, 48, 20, 20}), n.weight({96, 48, 1, 1})); }},
    {"depthwise convolution",
     [](Net& n) { return n.b.depthwise_conv2d(n.in({1, 32, 42, 42}), n.weight({32, 1, 3, 3})); }},
    {"depthwise and 1x1 convolutions",
     [](Net& n) {
       const Value each = n.b.depthwise_conv2d(n.in({1, 48, "h", "w"}), n.weight({48, 1, 3, 3}));
       return n.b.conv2d(n.b.relu(each), n.weight({24, 48, 1, 1}));
     }},
    {"attention",
     [](Net& n) {
       return n.b.attention(n.in({1, 8, "n", 64}), n.in({1, 8, "n", 64}), n.in({1, 8, "n", 64}));
     }},
    {"fft of 400 points", [](Net& n) { return n.b.dft(n.in({"n", 400, 1}), 400, false, true); }},
    {"fc whose panels outgrow L2", [](Net& n) { return n.fc("n", 16384, 64); }},
    {"max pool", [](Net& n) { return n.b.pool2d(n.in({1, 16, 64, 64}), "max", {2, 2}, {2, 2}); }},
    {"scale and shift", [](Net& n) { return n.b.scale(n.in({"n", 512}), 0.5, 1); }},
    {"tanh", [](Net& n) { return n.b.tanh(n.in({128, 512})); }},
    {"transposition", [](Net& n) { return n.b.transpose(n.in({128, 512}), {1, 0}); }},
    {"sums along the last dim", [](Net& n) { return n.b.reduce_sum(n.in({128, 512}), {1}); }},
    {"maxima along the first dim", [](Net& n) { return n.b.reduce_max(n.in({128, 512}), {0}); }},
    {"softmax", [](Net& n) { return n.b.softmax(n.in({"n", 100})); }},
    {"layer norm", [](Net& n) { return n.b.layer_norm(n.in({"n", 768})); }},
    {"embedding",
     [](Net& n) { return n.b.lookup_table_v2(n.weight({1000, 64}), n.in({"n"}, DType::i64)); }},
};

frontend::Lowered lower(const Case& each, const Machine& machine) {
  Net net;
  const Program program = net.b.build({{"y", each.build(net)}});
  return frontend::lower(program.source(),
                         {.isa = machine.isa, .precision = machine.precision, .gemm = Gemm::jit});
}

TEST(Expected, Plans) {
  for (const Machine& machine : kMachines) {
    const bool in_int8 = machine.precision == Precision::int8;
    std::string text;
    for (const Case& each : kCases) {
      const hlir::Graph graph = lower(each, machine).primitives;
      if (in_int8 && graph.str().find("int8[") == std::string::npos) continue;
      text += fmt::format("{}\n", each.name);
      // Once more, for caches that are not the host's.
      const auto [module, decisions] = hlir::lower(graph, machine.target(), {});
      for (size_t n = 0; n < decisions.size(); ++n) {
        if (const auto* kernel = std::get_if<lang::CallKernel>(&module.calls[n].what))
          text += fmt::format("  threads: up to {}\n", kernel->threads);
        for (const auto& decision : decisions[n]) text += explain(decision, machine.target());
      }
    }
    expect_file(fmt::format("tests/plans/{}{}.txt", runtime::named_set(machine.isa).name,
                            in_int8 ? "_int8" : ""),
                text);
  }
}

TEST(Plans, ATuningReplacesTheDefaultOnlyOnItsOwnMachine) {
  Net net;
  const Program program = net.b.build({{"y", net.fc(64, 64, 64)}});
  const auto decision = [&](const Options& with) {
    return frontend::lower(program.source(), with).decisions[0][0];
  };
  const auto [site, usual] = decision({});
  const std::string other = describe(alternatives(site, Target::of({})).back(), site);
  ASSERT_NE(other, describe(usual, site));
  const auto planned = [&, subject = subject_of(site)](const std::string& plan,
                                                       const std::string& machine) {
    const Tuning tuning{frontend::identity_of(program.source()), {}, {{subject, plan}}, machine};
    const hlir::Decision made = decision({.tuning = parse_tuning(format_tuning(tuning))});
    return describe(made.plan, made.site);
  };
  EXPECT_EQ(planned(other, frontend::machine_of({})), other);
  EXPECT_EQ(planned(other, "an abacus"), describe(usual, site));
  EXPECT_EQ(planned("one that is gone", frontend::machine_of({})), describe(usual, site));
}

TEST(Plans, NameADotInstructionExactlyWhereTheCodeHasIt) {
  const Machine& machine = kMachines.back();
  for (const Case& each : std::span(kCases).first(10)) {
    const frontend::Lowered lowered = lower(each, machine);
    bool is_planned = false;
    for (const auto& call : lowered.decisions) {
      for (const auto& decision : call) is_planned = is_planned || decision.plan.dot != nullptr;
    }
    const std::string code = backends::generate_ir(lowered.module, {machine.target()});
    EXPECT_EQ(code.find("dpbf16ps") != std::string::npos, is_planned) << each.name;
  }
}

/// y = x * w over [19, 30] by [30, 41], where w is a constant.
struct Product {
  Random random;
  Tensor x = random.normal({19, 30}), w = random.weight({30, 41});
  lang::Buffer xs = lang::make_buffer("x", DType::f32, {19, 30});
  lang::Buffer ws = lang::make_buffer("w", DType::f32, {30, 41});
  lang::Buffer ys = lang::make_buffer("y", DType::f32, {19, 41});
  lang::Axis i{"i", 19}, j{"j", 41}, k{"k", 30};
  hlir::Site site{.stage = pointwise_stage(ys, {i, j}, sum({k}, xs(i, k) * ws(k, j))),
                  .constants = {ws},
                  .cycles_per_thread = 100};

  Tensor run(const hlir::Plan& plan, const Target& target) const {
    hlir::ModuleBuilder builder(target);
    builder.places.place(xs, lang::Place{lang::Place::Kind::input, 0});
    builder.places.place(ys, lang::Place{lang::Place::Kind::output, 0});
    builder.places.place(ws, w);
    builder.add_kernel("product", {apply(plan, site, builder.places)}, 2);
    frontend::Lowered lowered{.module = std::move(builder).finish({ys.shape()}).module,
                              .signature = {.inputs = {"x"}, .results = {{"y", DType::f32, 2}}}};
    frontend::declare_parameter({0, runtime::InputPart::values, DType::f32}, xs.shape(),
                                lowered.module, lowered.signature);
    runtime::TensorCall call(frontend::link(generate(lowered, {target})));
    Tensor y;
    EXPECT_EQ(call.bind(std::array{&x}, 2), std::nullopt);
    call.run(std::array{&y});
    return y;
  }
};

TEST(PlansConformance, EveryCandidateGivesTheRightResult) {
  const Product product;
  const Target target = Target::of(options());
  const std::vector<hlir::Plan> all = candidates(product.site, target, 1000);
  EXPECT_GT(all.size(), 20);
  for (const hlir::Plan& each : all) {
    EXPECT_TRUE(close(product.run(each, target), reference_product(product.x, product.w)))
        << hlir::explain({product.site, each}, target);
  }
}

TEST(Plans, ComeCheapestFirstHoweverManyAreAskedFor) {
  const Product product;
  for (const Machine& machine : kMachines) {
    const auto tilings = [&](size_t most) {
      return transformed(candidates(product.site, machine.target(), most),
                         std::mem_fn(&hlir::Plan::tiling));
    };
    const std::vector<hlir::Tiling> all = tilings(1000);
    EXPECT_TRUE(std::ranges::is_sorted(all, {}, [&](const hlir::Tiling& tiling) {
      return cost(tiling, product.site, machine.target());
    }));
    for (const int most : {1, 2, 7})
      EXPECT_EQ(tilings(most), std::vector(all.begin(), all.begin() + most));
  }
}

TEST(Sharing, StackedLayersOverAPaddedBatchOrderItOnce) {
  Net net;
  const Value lengths = net.in({"batch"}, DType::i64);
  Value x = net.in({"steps", "batch", 8});
  const auto routines = [&] {
    return std::ranges::count(steps_of(net.b.build({{"y", x}})), "runtime");
  };
  const Values weights = {net.weight({24, 8}), net.weight({24, 8})};
  x = net.b.rnn(x, "GRU", weights, {}, lengths)[0];
  const auto of_one_layer = routines();
  x = net.b.lstm(x, {net.weight({32, 8}), net.weight({32, 8})}, {}, lengths)[0];
  EXPECT_GT(of_one_layer, 0);
  EXPECT_EQ(routines(), of_one_layer);
}

TEST(Sharing, KernelsAreOneExactlyIfTheyDifferOnlyInNames) {
  const auto kernels_with = [](double factor, const Shape& shape) {
    Net net;
    const Program program = net.b.build({{"y", net.b.scale(net.in({"n", 3}), 0.0, 1)},
                                         {"z", net.b.scale(net.in(shape), factor, 1)}});
    return frontend::lower(program.source(), {}).module.kernels.size();
  };
  EXPECT_EQ(kernels_with(0.0, {"m", 3}), 1);
  EXPECT_EQ(kernels_with(-0.0, {"m", 3}), 2);
  EXPECT_EQ(kernels_with(0.0, {"m", 5}), 2);
}

}  // namespace
}  // namespace cinter::test
