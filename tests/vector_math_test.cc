// The error of each inline function against float64. This file is optimised, for the full sweep.
#include <bit>
#include <cstdlib>
#include <numbers>

#include "cinter/lang.h"
#include "lang/expr.h"
#include "runtime/cpu.h"
#include "runtime/support.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using lang::ScalarOp;

struct Function {
  const char* name;
  std::variant<ScalarOp, Activation> what;
  double (*exact)(double);
  /// In units in the last place.
  double bound;
  /// Results below this need only be within it.
  double tiny = 0x1p-126;
  /// For a formula that cancels, the units are those of the input.
  bool cancels = false;
};

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }
double gelu(double x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); }
double gelu_tanh(double x) {
  return x * logistic(2 * std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x));
}

/// The input times a factor among the denormals.
constexpr double kTinyProduct = 0x1p-119;

const Function kFunctions[] = {
    {"exp", ScalarOp::exp, std::exp, 2},
    {"expm1", ScalarOp::expm1, std::expm1, 3},
    {"log", ScalarOp::log, std::log, 2},
    {"log1p", ScalarOp::log1p, std::log1p, 3},
    {"sigmoid", ScalarOp::sigmoid, logistic, 4},
    {"tanh", ScalarOp::tanh, std::tanh, 4},
    {"erf", ScalarOp::erf, std::erf, 8},
    {"sin", ScalarOp::sin, std::sin, 1},
    {"cos", ScalarOp::cos, std::cos, 1},
    {"atan", ScalarOp::atan, std::atan, 3},
    {"softplus", Activation::softplus(), softplus, 4},
    {"swish", Activation::swish(), [](double x) { return x * logistic(x); }, 5, kTinyProduct},
    {"mish", Activation::mish(), [](double x) { return x * std::tanh(softplus(x)); }, 6,
     kTinyProduct},
    {"gelu", Activation::gelu(), gelu, 6, 0x1p-126, true},
    {"gelu_tanh", Activation::gelu(true), gelu_tanh, 4, 0x1p-126, true},
};

Model compiled(ScalarOp op, Isa isa) {
  lang::Function f("math");
  const lang::Axis i("i", "n");
  const lang::Buffer y = f.compute("y", {i}, lang::apply(op, {f.input("x", DType::f32, {"n"})(i)}));
  lang::Schedule s(f, {y});
  s.vectorize(y, i);
  return compile(s, {.threads = 1, .isa = isa});
}

Model compiled(const Activation& activation, Isa isa) {
  NetBuilder net;
  const Value y = net.activation(net.create_input(DType::f32, {"n"}, "x"), activation);
  return compile(net.build({{"y", y}}), {.threads = 1, .isa = isa});
}

/// The largest error so far on one ISA.
struct Meter {
  Isa isa;
  Context context;
  Tensors outputs;
  double worst = 0;
  float worst_input = 0;

  void measure(const Function& function, const Tensor& x, std::span<const double> exact) {
    constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
    context.run({{"x", x}}, outputs);
    const std::span inputs = x.values<float>();
    const std::span results = outputs.at("y").values<float>();
    for (size_t n = 0; n < inputs.size(); ++n) {
      const double right = exact[n], got = results[n];
      if (!std::isfinite(got) || std::isinf(inputs[n])) {
        if (got == static_cast<float>(right) || (std::isnan(got) && std::isnan(right))) continue;
        note(INFINITY, inputs[n]);
      }
      const double size = std::abs(function.cancels ? inputs[n] : right);
      const double unit =
          size < function.tiny
              ? function.tiny
              : std::bit_cast<double>(std::bit_cast<uint64_t>(size) & kExponent) * 0x1p-23;
      if (!(std::abs(got - right) <= worst * unit) || std::isinf(right))
        note(std::isfinite(right) ? std::abs(got - right) / unit : INFINITY, inputs[n]);
    }
  }

  void note(double error, float input) {
    if (error <= worst) return;
    worst = error;
    worst_input = input;
  }
};

class VectorMath : public testing::TestWithParam<Function> {};
INSTANTIATE_TEST_SUITE_P(Each, VectorMath, testing::ValuesIn(kFunctions),
                         [](const auto& info) { return info.param.name; });

TEST_P(VectorMath, StaysWithinItsErrorBound) {
  const Function& function = GetParam();
  std::vector<Meter> meters;
  for (const Isa isa : {Isa::avx512, Isa::avx2, Isa::portable}) {
    if (!runtime::host_supports(isa)) continue;
    const auto model = [&](const auto& what) { return compiled(what, isa); };
    meters.push_back({isa, Context(std::visit(model, function.what))});
  }
  std::vector<float> inputs;
  std::vector<double> exact;
  const auto measure = [&] {
    exact.resize(inputs.size());
    std::ranges::transform(inputs, exact.begin(), function.exact);
    const Tensor x = Tensor::view(DType::f32, {std::ssize(inputs)}, inputs.data());
    for (Meter& meter : meters) meter.measure(function, x, exact);
    inputs.clear();
  };
  using Limits = std::numeric_limits<float>;
  for (const float special : {0.0F, Limits::denorm_min(), Limits::min(), 1e-6F, 1.0F, 20.0F, 87.0F,
                              88.7F, 89.0F, 104.0F, Limits::max(), INFINITY, NAN})
    append(inputs, std::array{special, -special});
  const uint64_t stride = std::getenv("CINTER_TEST_FULL_SIZE") != nullptr ? 1 : 1021;
  for (uint64_t bits = 0; bits >> 32 == 0; bits += stride) {
    if (inputs.size() == 1 << 13) measure();
    inputs.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  measure();
  for (const Meter& meter : meters) {
    fmt::print("{} on {}: {:.2f} units at {}\n", function.name, runtime::name_of(meter.isa),
               meter.worst, meter.worst_input);
    EXPECT_LE(meter.worst, function.bound);
  }
}

TEST(VectorMathConformance, PowAndAtan2MatchFloat64AtSpecialAndRandomPairs) {
  Reals specials, xs, ys;
  for (const double size :
       Reals{0, 1e-45, 1e-38, 0.3, 0.5, 1, 1.0000001, 2, 3, 5, 1e9, 3e38, INFINITY, NAN})
    append(specials, std::array{size, -size});
  for (const double x : specials) {
    xs.insert(xs.end(), specials.size(), x);
    append(ys, specials);
  }
  Random random;
  for (const double spread :
       {0.01, 1.0, 20.0}) {  // Of the logarithms, so that powers stay in range.
    append(xs, transformed(reals_of(random.normal({20000}, spread)),
                           [](double v) { return std::exp(v); }));
    append(ys, reals_of(random.normal({20000}, 20 / spread)));
  }
  const Tensors inputs = {{"x", floats({std::ssize(xs)}, xs)}, {"y", floats({std::ssize(ys)}, ys)}};
  const auto check = [&](ScalarOp op, double (*exact)(double, double), double units) {
    lang::Function f("math");
    const lang::Axis i("i", "n");
    const lang::Buffer x = f.input("x", DType::f32, {"n"}), y = f.input("y", DType::f32, {"n"});
    const lang::Buffer z = f.compute("z", {i}, lang::apply(op, {x(i), y(i)}));
    lang::Schedule s(f, {z});
    s.vectorize(z, i);
    const Tensor got = compile(s, options()).run(inputs).at("z");
    Reals expected;
    for (int64_t n = 0; n < got.size(); ++n) {
      const double right =
          static_cast<float>(exact(inputs.at("x").at(n).real(), inputs.at("y").at(n).real()));
      expected.push_back(right);
      if (right == 0) {
        EXPECT_EQ(std::signbit(got.at(n).real()), std::signbit(right)) << n;
      }
    }
    EXPECT_TRUE(close(got, expected, 0x1p-149, units * 0x1p-23)) << name_of(op);
  };
  check(ScalarOp::pow, std::pow, 1);
  check(ScalarOp::atan2, std::atan2, 3);
}

}  // namespace
}  // namespace cinter::test
