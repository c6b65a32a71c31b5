// How generated code asks a library for a matrix product.
#pragma once

#include <cstdint>

namespace cinter::runtime {

/// A `Routine` that computes `c[batch, m, n] = activation(a[batch, m, k] * b[batch, k, n] +
/// bias[n])`. Its buffers are a, b, c and, if there is one, the bias. All are row-major, and c is
/// float32, or int32 for a product of bytes.
constexpr const char* kGemmSymbol = "cinter_onednn_gemm";

enum class GemmActivation : int64_t { none, relu, tanh, sigmoid };

/// The routine's integers, in order.
template <class Integer>
struct GemmCall {
  /// Tells the products of one executable apart.
  Integer number;
  Integer batch, m, n, k;
  /// The dtype of b: f32 or bf16, which a shares, or i8, for which a is u8.
  Integer dtype;
  /// b is the same in every run, and so is reordered once.
  Integer b_is_constant;
  Integer has_bias;
  Integer activation;
  Integer threads;
};

/// What the library can do on this machine.
struct GemmAbilities {
  bool bf16 = false;
  /// Bit `a` is set if it computes that `GemmActivation` within cinter's own error bounds.
  unsigned activations = 0;
  /// Products of bytes are exact for weights up to this magnitude.
  int largest_weight = 0;
  /// It runs them on AMX.
  bool amx = false;
};

}  // namespace cinter::runtime
