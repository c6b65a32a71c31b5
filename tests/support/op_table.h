// Operator tests as tables. A row is a builder call, its inputs, and what it must give.
#pragma once

#include <functional>

#include "tests/support/support.h"

namespace cinter::test {

using Build = std::function<Values(NetBuilder& b, const Values& in)>;

struct Tolerance {
  double absolute = 1e-6, relative = 1e-5;
};

struct OpCase {
  std::string name;
  std::vector<Tensor> inputs;
  Build build;
  /// The dtype and the shape must match too.
  std::vector<Tensor> expected;
  /// Results in f16 and bf16 may also be one rounding apart.
  Tolerance tolerance = {};
};

/// Compiles all rows as one program, which is far quicker than one each, and checks each result.
void check(const std::vector<OpCase>& table);

/// Checks the gradient of each row's one result against central differences, for every float
/// input. The inputs are float64, and `expected` is unused.
void check_gradients(const std::vector<OpCase>& table);

/// The call in a row, in terms of the builder `b` and the inputs `in`.
#define OP(...)                                                                      \
  [=]([[maybe_unused]] NetBuilder& b, [[maybe_unused]] const Values& in) -> Values { \
    return {__VA_ARGS__};                                                            \
  }

/// An input of the builder that fits `tensor`.
Value input_like(NetBuilder& b, const Tensor& tensor, const std::string& name);

/// A tensor whose elements are a function of their position.
Tensor tabulate(DType dtype, const Ints& shape, const std::function<Scalar(const Ints&)>& element);
void for_each_position(const Ints& shape, const std::function<void(const Ints&)>& visit);
/// The row-major position.
int64_t offset_in(const Ints& shape, const Ints& position);
Scalar scalar_at(const Tensor& tensor, const Ints& position);
double at(const Tensor& tensor, const Ints& position);
Tensor tensor_of(DType dtype, const Ints& shape, const Reals& values);

}  // namespace cinter::test
