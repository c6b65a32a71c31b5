#include <cmath>
#include <numbers>

#include "hlir/ops/math.h"
#include "runtime/threads/fork.h"

namespace cinter {
namespace {

using Kind = Activation::Kind;

const std::vector<std::pair<std::string, Activation>>& catalogue() {
  const runtime::ForkGuard guard;
  static const std::vector<std::pair<std::string, Activation>> kAll = {
      {"identity", Activation::identity()},
      {"relu", Activation::relu()},
      {"leaky_relu", Activation::leaky_relu()},
      {"relu6", Activation::relu6()},
      {"clip", Activation::clip(-INFINITY, INFINITY)},
      {"abs", Activation::abs()},
      {"sqrt", Activation::sqrt()},
      {"tanh", Activation::tanh()},
      {"sigmoid", Activation::sigmoid()},
      {"hard_sigmoid", Activation::hard_sigmoid()},
      {"swish", Activation::swish()},
      {"hard_swish", Activation::hard_swish()},
      {"gelu", Activation::gelu()},
      {"gelu", Activation::gelu(true)},
      {"softplus", Activation::softplus()},
      {"mish", Activation::mish()},
      {"gelu_erf", Activation::gelu()},
      {"gelu_tanh", Activation::gelu(true)},
      {"", Activation::identity()},
  };
  return kAll;
}

}  // namespace

Activation Activation::named(const std::string& name) {
  for (const auto& [known, activation] : catalogue()) {
    if (known == name) return activation;
  }
  fail<UnsupportedError>("unknown activation \"{}\"", name);
}

std::string Activation::name() const {
  return std::ranges::find(catalogue(), kind, [](const auto& row) { return row.second.kind; })
      ->first;
}

namespace hlir {
namespace {

/// From one exponential: tanh(log(1 + e)) is n / (n + 2), where n = e * (e + 2).
Value mish(const Value& x, double threshold) {
  constexpr double kSaturated = 20;  // The ratio is 1 here even in float64, and n is still finite.
  const Value e = exp(minimum(x, kSaturated));
  const Value n = e * (e + 2);
  const Value ratio = n / (n + 2);
  return x * (threshold >= kSaturated ? ratio : select(x > threshold, tanh(x), ratio));
}

/// The select is -|x|, written so that the gradient at 0 comes out as 1/2.
Value softplus(const Value& x) { return maximum(x, 0) + log1p(exp(select(x > 0, -x, x))); }

/// (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative x.
Value gelu_tanh(const Value& x) {
  constexpr double kScale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return x * sigmoid(x * (kScale + kScale * 0.044715 * (x * x)));
}

Value apply(const Value& x, const Activation& f) {
  switch (f.kind) {
    case Kind::identity: return x;
    case Kind::relu: return maximum(x, 0);
    case Kind::relu6: return clamp(x, 0, f.alpha);
    case Kind::clip: return clamp(x, f.alpha, f.beta);
    case Kind::abs: return abs(x);
    default: require_float(x, f.name());
  }
  switch (f.kind) {
    case Kind::leaky_relu: return select(x > 0, x, x * f.alpha);
    case Kind::sqrt: return sqrt(x);
    case Kind::tanh: return tanh(x);
    case Kind::sigmoid: return sigmoid(x);
    case Kind::hard_sigmoid: return clamp(x * f.alpha + f.beta, 0, 1);
    case Kind::swish: return x * sigmoid(scale(x, f.alpha, 0));
    case Kind::hard_swish: return x * (clamp(x + f.gamma, 0, f.alpha) * (1 / f.beta));
    case Kind::gelu_erf: return x * 0.5 * (1 + erf(x * (1 / std::numbers::sqrt2)));
    case Kind::gelu_tanh: return gelu_tanh(x);
    case Kind::softplus: return softplus(x);
    default: return mish(x, f.alpha);
  }
}

}  // namespace

Value Activate::expand(const Values& operands) const {
  return in_full_precision(operands[0], [&](const Value& x) { return apply(x, activation); });
}

Value activate(const Value& x, const Activation& activation) {
  return activation.kind == Kind::identity ? x : make_named(Activate{activation}, {x});
}

}  // namespace hlir
}  // namespace cinter
