// What the examples share: random weights, and a product in float64 to check results with.
#pragma once

#include <cinter/cinter.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <span>
#include <vector>

namespace example {

using Vector = std::vector<double>;

inline cinter::Tensor random_matrix(int64_t rows, int64_t columns) {
  static std::mt19937 engine(7);
  std::normal_distribution<float> normal(0, 1 / std::sqrt(static_cast<float>(rows)));
  cinter::Tensor matrix(cinter::DType::f32, {rows, columns});
  for (float& value : matrix.values<float>()) value = normal(engine);
  return matrix;
}

inline Vector row_of(const cinter::Tensor& matrix, int64_t row) {
  const auto values = matrix.values<float>().subspan(row * matrix.shape()[1], matrix.shape()[1]);
  return {values.begin(), values.end()};
}

/// `x` times the row-major matrix of `x.size()` rows that `weights` holds.
inline Vector times(const Vector& x, std::span<const float> weights) {
  Vector result(weights.size() / x.size());
  for (size_t n = 0; n < weights.size(); ++n)
    result[n % result.size()] += x[n / result.size()] * weights[n];
  return result;
}
inline Vector times(const Vector& x, const cinter::Tensor& matrix) {
  return times(x, matrix.values<float>());
}

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// Prints the largest difference, and returns the program's exit status.
inline int report_error(const cinter::Tensor& got, const std::vector<Vector>& expected) {
  double worst = 0;
  int64_t position = 0;
  for (const Vector& row : expected) {
    for (const double value : row) {
      const double error = std::abs(got.at(position++).real() - value);
      if (std::isnan(error) || error > worst) worst = error;
    }
  }
  std::printf("largest difference from float64 loops: %.1e\n", worst);
  return position == got.size() && worst < 1e-5 ? 0 : 1;
}

}  // namespace example
