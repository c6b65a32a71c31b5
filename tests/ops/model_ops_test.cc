// Attention, Fourier transforms and quantisation, from NetBuilder.
#include <cmath>
#include <complex>
#include <numbers>

#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;

TEST(AttentionConformance, WeighsTheValuesOfTheKeysThatAQuerySees) {
  Random random;
  // Four heads of queries share two of keys.
  const Tensor q = random.normal({2, 4, 5, 9}), k = random.normal({2, 2, 7, 9});
  const Tensor v = random.normal({2, 2, 7, 3}), bias = random.normal({5, 7});
  const auto expected = [&](double scale, bool is_biased, bool is_causal) {
    return tabulate(f32, {2, 4, 5, 3}, [&](const Ints& i) {
      double total = 0, weights = 0;
      for (int64_t key = 0; key < (is_causal ? i[2] + 1 : 7); ++key) {
        double score = 0;
        for (int64_t d = 0; d < 9; ++d)
          score += at(q, {i[0], i[1], i[2], d}) * at(k, {i[0], i[1] / 2, key, d});
        const double weight = std::exp(score * scale + (is_biased ? at(bias, {i[2], key}) : 0));
        total += weight * at(v, {i[0], i[1] / 2, key, i[3]});
        weights += weight;
      }
      return total / weights;
    });
  };
  check({{"plain",
          {q, k, v},
          OP(b.attention(in[0], in[1], in[2])),
          {expected(1.0 / 3, false, false)},
          {1e-5}},
         {"causal",
          {q, k, v, bias},
          OP(b.attention(in[0], in[1], in[2], in[3], true, 0.5)),
          {expected(0.5, true, true)},
          {1e-5}}});
  NetBuilder b;
  const Value flat = b.create_input(f32, {2, 5, 9}, "x");
  EXPECT_THAT([&] { b.attention(flat, flat, flat); }, throws<ShapeError>("must have rank 4"));
}

TEST(DftConformance, MatchesTheSumAndItsInverseUndoesIt) {
  const Tensor x = Random().normal({3, 12, 1});
  const Tensor bins = tabulate(f32, {3, 7, 2}, [&](const Ints& i) {
    std::complex<double> sum;
    for (int64_t n = 0; n < 12; ++n)
      sum += at(x, {i[0], n, 0}) *
             std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(n * i[1]) / 12);
    return i[2] == 0 ? sum.real() : sum.imag();
  });
  check({{"forward", {x}, OP(b.dft(in[0], 12, false, true)), {bins}, {1e-5}},
         {"inverse", {bins}, OP(b.dft(in[0], 12, true, true)), {x}, {1e-5}}});
}

TEST(QuantizationConformance, RoundsTiesToEvenAndSaturates) {
  const Tensor x = floats({2, 3}, {0.25, 0.75, -100, 5, 7, 1000}), scale = floats({2}, {0.5, 2});
  const Tensor zero = tensor_of(i8, {2}, {1, -3}),
               q = tensor_of(i8, {2, 3}, {1, 3, -128, -1, 1, 127});
  check({{"quantize", {x, scale, zero}, OP(b.quantize_linear(in[0], in[1], in[2], 0)), {q}},
         {"dequantize",
          {q, scale, zero},
          OP(b.dequantize_linear(in[0], in[1], in[2], 0)),
          {floats({2, 3}, {0, 1, -64.5, 4, 8, 260})}}});
}

}  // namespace
}  // namespace cinter::test
