// Oracles in plain float64 loops, which share no code with the product.
#pragma once

#include <cmath>
#include <functional>

#include "tests/support/support.h"

namespace cinter::test {

/// A float64 [rows, columns] product, plus `bias` in every row if it is not empty.
Tensor reference_product(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// The L2 norm of the difference, over that of `expected`. Their shapes must be equal.
double relative_distance(const Tensor& got, const Tensor& expected);

double logistic(double x);

struct ReferenceGru {
  /// Plain [H, 3H], with the columns in the order update, reset, candidate.
  Tensor recurrent;
  /// [H], added to the candidate's recurrent product. May be empty.
  Tensor product_bias = {};
  /// [sequences, H], or empty for zeros.
  Tensor initial = {};
  bool reverse = false;
  bool reset_after_product = false;
  bool update_keeps_state = false;
  std::function<double(double)> gate = logistic;
  std::function<double(double)> candidate = [](double x) { return std::tanh(x); };

  /// From the projected input with its bias, [rows, 3H], to the states, [rows, H].
  Tensor run(const Tensor& projected, const Ints& offsets) const;
};

/// A plain [H, 3H] weight in Paddle's storage: an [H, 2H] block and then an [H, H] block.
Tensor in_two_blocks(const Tensor& plain);

/// Two matrices side by side, as float64.
Tensor side_by_side(const Tensor& left, const Tensor& right);

}  // namespace cinter::test
