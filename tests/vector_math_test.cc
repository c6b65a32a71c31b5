// The error of each inline function against float64. This file is optimised, for the full sweep.
#include <bit>
#include <cstdlib>
#include <cstring>
#include <numbers>

#include "cinter/lang.h"
#include "lang/expr/expr.h"
#include "runtime/machine/target.h"
#include "runtime/support.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using lang::ScalarOp;
using Formula = std::function<lang::Expr(const lang::Expr&)>;

struct Function {
  const char* name;
  std::variant<ScalarOp, Formula, Activation> what;
  double (*exact)(double);
  /// In units in the last place.
  double bound;
  /// Results below this need only be within it.
  double tiny = 0x1p-126;
  /// For a formula that cancels, the units are those of the input.
  bool cancels = false;
  /// Larger inputs go to libm, so a sample of them will do.
  float inline_up_to = INFINITY;

  /// The last place of a float32 result.
  double unit(double input, double result) const {
    constexpr uint64_t kExponent = uint64_t{0x7ff} << 52;
    const double size = std::abs(cancels ? input : result);
    if (size < tiny) return tiny;
    return std::bit_cast<double>(std::bit_cast<uint64_t>(size) & kExponent) * 0x1p-23;
  }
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
    {"sin", ScalarOp::sin, std::sin, 1, 0x1p-126, false, 0x1p20},
    {"cos", ScalarOp::cos, std::cos, 1, 0x1p-126, false, 0x1p20},
    {"atan", ScalarOp::atan, std::atan, 3},
    {"atan2", [](const lang::Expr& x) { return lang::apply(ScalarOp::atan2, {x, -3.0F}); },
     [](double x) { return std::atan2(x, -3); }, 3},
    {"pow", [](const lang::Expr& x) { return lang::apply(ScalarOp::pow, {abs(x), 0.9F}); },
     [](double x) { return std::pow(std::abs(x), double{0.9F}); }, 1},
    {"softplus", Activation::softplus(), softplus, 4},
    {"swish", Activation::swish(), [](double x) { return x * logistic(x); }, 5, kTinyProduct},
    {"mish", Activation::mish(), [](double x) { return x * std::tanh(softplus(x)); }, 6,
     kTinyProduct},
    {"gelu", Activation::gelu(), gelu, 6, 0x1p-126, true},
    {"gelu_tanh", Activation::gelu(true), gelu_tanh, 4, 0x1p-126, true},
};

Model compiled(const Formula& formula, Isa isa) {
  lang::Function f("math");
  const lang::Axis i("i", "n");
  const lang::Buffer y = f.compute("y", {i}, formula(f.input("x", DType::f32, {"n"})(i)));
  lang::Schedule s(f, {y});
  s.vectorize(y, i);
  return compile(s, {.threads = 1, .isa = isa});
}

Model compiled(ScalarOp op, Isa isa) {
  return compiled([op](const lang::Expr& x) { return lang::apply(op, {x}); }, isa);
}

Model compiled(const Activation& activation, Isa isa) {
  NetBuilder net;
  const Value y = net.activation(net.create_input(DType::f32, {"n"}, "x"), activation);
  return compile(net.build({{"y", y}}), {.threads = 1, .isa = isa});
}

/// The largest error so far.
struct Worst {
  double units = 0;
  float input = 0;

  void include(const Function& function, std::span<const float> inputs, const float* results) {
    if (is_plainly_no_worse(function, inputs, results)) return;
    for (const float x : inputs) {
      const double right = function.exact(x), got = *results++;
      double error = std::abs(got - right) / function.unit(x, right);
      if (!std::isfinite(error) || std::isinf(x))
        error = is_same(static_cast<float>(got), static_cast<float>(right)) ? 0 : INFINITY;
      if (error > units) *this = {error, x};
    }
  }

 private:
  static bool is_same(float a, float b) { return a == b || (std::isnan(a) && std::isnan(b)); }

  /// Most runs of neighbouring inputs are so straight that a line can stand in for float64's libm.
  bool is_plainly_no_worse(const Function& function, std::span<const float> inputs,
                           const float* results) const {
    const double start = inputs.front(), centre = inputs[inputs.size() / 2], end = inputs.back();
    if (!(std::abs(end - start) <= 0x1p-14 * std::abs(start))) return false;
    const double first = function.exact(start), last = function.exact(end);
    if (!std::isfinite(static_cast<float>(first))) {
      return is_same(results[0], static_cast<float>(first)) &&
             is_same(results[0], static_cast<float>(last)) &&
             std::memcmp(results, results + 1, inputs.size_bytes() - sizeof(float)) == 0;
    }
    const double slope = (last - first) / (end - start);
    const double bend = std::abs(first + slope * (centre - start) - function.exact(centre));
    const double room =
        units * std::min(function.unit(start, first), function.unit(end, last)) - 2 * bend;
    double strays = 0;
#pragma omp simd reduction(+ : strays)
    for (size_t n = 0; n < inputs.size(); ++n)
      strays += std::abs(first + slope * (inputs[n] - start) - results[n]) <= room ? 0.0 : 1.0;
    return first * last >= 0 && strays == 0;
  }
};

struct Meter {
  Isa isa;
  Context context;
  Tensors outputs;
  Worst worst;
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
  const auto measure = [&](std::span<float> inputs) {
    constexpr size_t kRun = 256;
    const Tensors x = {{"x", Tensor::view(DType::f32, {std::ssize(inputs)}, inputs.data())}};
    for (Meter& meter : meters) {
      meter.context.run(x, meter.outputs);
      const float* results = meter.outputs.at("y").values<float>().data();
      for (size_t n = 0; n < inputs.size(); n += kRun)
        meter.worst.include(function, inputs.subspan(n, std::min(kRun, inputs.size() - n)),
                            results + n);
    }
  };
  using Limits = std::numeric_limits<float>;
  std::vector<float> inputs;
  for (const float special : {0.0F, Limits::denorm_min(), Limits::min(), 1e-6F, 1.0F, 20.0F, 87.0F,
                              88.7F, 89.0F, 104.0F, Limits::max(), INFINITY, NAN})
    append(inputs, std::array{special, -special});
  measure(inputs);
  const bool is_full = is_full_size();
  inputs.resize(1 << 12);
  for (uint64_t start = 0; start >> 32 == 0;) {
    const float first = std::bit_cast<float>(static_cast<uint32_t>(start));
    const uint64_t stride = !is_full || std::abs(first) > function.inline_up_to ? 1021 : 1;
    for (size_t n = 0; n < inputs.size(); ++n)
      inputs[n] = std::bit_cast<float>(static_cast<uint32_t>(start + n * stride));
    measure(inputs);
    // No sample may step over the start of the negative numbers.
    start = std::min(start + stride * inputs.size(), (start | 0x7fffffff) + 1);
  }
  for (const Meter& meter : meters) {
    fmt::print("{} on {}: {:.2f} units at {}\n", function.name, runtime::named_set(meter.isa).name,
               meter.worst.units, meter.worst.input);
    EXPECT_LE(meter.worst.units, function.bound);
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
