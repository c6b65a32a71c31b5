#include "hlir/passes/winograd/transforms.h"

#include <cmath>

namespace cinter::hlir {
namespace {

/// Of all sets of eighths up to 3, these amplify rounding errors least: 1.3, 2.3, 5 and 11 times.
/// Their powers and products are exact in float32.
std::vector<double> positive_points(int64_t points) {
  switch (points) {
    case 4: return {1};
    case 6: return {0.625, 1.5};
    case 8: return {0.5, 1, 2};
    default: return {0.375, 0.875, 1.25, 2.5};
  }
}

Values slices(const Value& x, int dim) {
  Values all;
  while (std::ssize(all) < lang::offset_of(x.dim(dim)))
    all.push_back(narrow(x, dim, std::ssize(all), 1));
  return all;
}

void add_term(Value& sum, double factor, const Value& x) {
  if (factor == 0) return;
  const Value term = factor == 1 ? x : x * factor;
  sum = sum ? sum + term : term;
}

/// Of every second value from `first` on.
Value weighted_sum(const std::vector<double>& factors, const Values& values, size_t first) {
  Value sum;
  for (size_t n = first; n < factors.size(); n += 2) add_term(sum, factors[n], values[n]);
  return sum;
}

}  // namespace

WinogradTransforms::WinogradTransforms(int64_t points, int64_t taps) : finite_{0}, taps_(taps) {
  for (const double point : positive_points(points)) append(finite_, std::array{point, -point});
}

std::vector<double> WinogradTransforms::vanishing_but_at(size_t spared) const {
  std::vector<double> coefficients = {1};
  for (size_t n = 0; n < finite_.size(); ++n) {
    if (n == spared) continue;
    coefficients.insert(coefficients.begin(), 0);
    for (size_t power = 0; power + 1 < coefficients.size(); ++power)
      coefficients[power] -= finite_[n] * coefficients[power + 1];
  }
  return coefficients;
}

Value WinogradTransforms::of_inputs(const Value& tiles, int dim) const {
  const Values x = slices(tiles, dim);
  Values at_points = {weighted_sum(vanishing_but_at(0), x, 0)};
  for (size_t n = 1; n < finite_.size(); n += 2) {
    const std::vector<double> factors = vanishing_but_at(n);
    const Value even = weighted_sum(factors, x, 0), odd = weighted_sum(factors, x, 1);
    append(at_points, Values{even + odd, even - odd});
  }
  at_points.push_back(weighted_sum(vanishing_but_at(finite_.size()), x, 1));
  return joint(at_points, dim);
}

Value WinogradTransforms::to_outputs(const Value& products, int dim) const {
  const Values at_points = slices(products, dim);
  Values outputs(at_points.size() + 1 - taps_);
  outputs.front() = at_points.front();
  outputs.back() = at_points.back();
  for (size_t n = 1; n < finite_.size(); n += 2) {
    const std::array both = {at_points[n] + at_points[n + 1], at_points[n] - at_points[n + 1]};
    for (size_t i = 0; i < outputs.size(); ++i)
      add_term(outputs[i], std::pow(finite_[n], i), both[i % 2]);
  }
  return joint(outputs, dim);
}

Tensor WinogradTransforms::of_weights(const Tensor& weights, int dim) const {
  Ints shape = weights.shape();
  const int64_t points = shape[dim] = std::ssize(finite_) + 1;
  int64_t inner = 1;
  for (const int64_t extent : std::span(shape).subspan(dim + 1)) inner *= extent;
  Tensor result(DType::f32, shape);
  const auto from = weights.values<float>();
  const auto to = result.values<float>();
  for (int64_t point = 0; point < points; ++point) {
    std::vector<double> factors(taps_);
    factors.back() = 1;
    if (point + 1 < points) {
      factors[0] = 1;
      for (const double other : finite_)
        factors[0] /= other == finite_[point] ? 1 : finite_[point] - other;
      for (int64_t tap = 1; tap < taps_; ++tap) factors[tap] = factors[tap - 1] * finite_[point];
    }
    for (int64_t outer = 0; outer < result.size() / (points * inner); ++outer) {
      for (int64_t n = 0; n < inner; ++n) {
        double sum = 0;
        for (int64_t tap = 0; tap < taps_; ++tap)
          sum += factors[tap] * from[(outer * taps_ + tap) * inner + n];
        to[(outer * points + point) * inner + n] = static_cast<float>(sum);
      }
    }
  }
  return result;
}

}  // namespace cinter::hlir
