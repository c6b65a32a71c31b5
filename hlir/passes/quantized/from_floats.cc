// Weights get a scale for each column, and activations one for each row, found in every run.
#include <cmath>

#include "hlir/ops/quantization.h"
#include "hlir/ops/reduction.h"
#include "hlir/passes/quantized/passes.h"
#include "hlir/passes/quantized/product.h"
#include "lang/expr/dot_instructions.h"

namespace cinter::hlir {
namespace {

/// Below these sizes, rounding the activations takes longer than it saves.
constexpr int64_t kFewestTerms = 16, kFewestColumns = 8;
/// The same for a window, whose channels must also fill the instruction's groups.
constexpr int64_t kFewestChannels = 16, kFewestFilters = 16;

/// Each row along the dims after the first `kept`, symmetrically. With `small_pairs` the scale also
/// leaves room for the sum of two neighbours, so that AVX2's fastest instruction is exact. That
/// holds on every CPU, which therefore all get the same integers.
std::optional<Quantized> rounded_weights(const Value& weights, size_t kept, bool small_pairs) {
  const auto tensor = is_constant(weights) ? fixed_elements(weights) : std::nullopt;
  if (!tensor ||
      !std::ranges::all_of(tensor->values<float>(), [](float w) { return std::isfinite(w); }))
    return std::nullopt;
  Ints shape = tensor->shape();
  std::fill(shape.begin() + static_cast<ptrdiff_t>(kept), shape.end(), 1);
  Tensor q(DType::i8, tensor->shape()), scales(DType::f32, shape);
  const int64_t terms = q.size() / scales.size();
  for (int64_t row = 0; row < scales.size(); ++row) {
    const auto w = tensor->values<float>().subspan(row * terms, terms);
    double peak = 0;
    for (int64_t n = 0; n < terms; ++n) {
      const double neighbour = small_pairs && n % 2 == 1 ? w[n - 1] : 0;
      peak = std::max({peak, std::abs(double{w[n]}), std::abs(w[n] + neighbour)});
    }
    // Rounding adds at most 1 to a pair.
    const double scale = peak / (lang::kLargestSmallPair - 1);
    scales.set(row, scale);
    std::ranges::transform(w, &q.values<int8_t>()[row * terms], [&](float each) {
      return static_cast<int8_t>(peak > 0 ? std::lrint(each / scale) : 0);
    });
  }
  return Quantized{constant(q), zeros(weights.shape(), DType::i8),
                   broadcast_to(constant(scales), weights.shape())};
}

bool is_rectified(const Value& x) {
  const Value& source = behind_views(x);
  return is_map(source, ScalarOp::max) && uniform_value(operand(source, 1)) == Scalar(0.0F);
}

/// With one scale along `axes`, which is NaN if they hold a NaN or an infinity. What cannot be
/// negative has all 8 bits for its magnitude.
Quantized rounded_activations(const Value& x, const Ints& axes) {
  // It keeps the inverse of the scale finite.
  constexpr double kSmallestPeak = 0x1p-118;
  const int zero = is_rectified(x) ? 0 : 128;
  // The bits of magnitudes order as integers, with NaN as the largest.
  const Value peak =
      bitcast(reduce(Combine::max, bitcast(x, DType::i32) & INT32_MAX, axes, true), DType::f32);
  const Value scale =
      broadcast_to(select(peak > kSmallestPeak, peak, kSmallestPeak) * (1.0 / (UINT8_MAX - zero)) +
                       (peak - peak),
                   x.shape());
  return {cast(round_to_low_bits(x * (1 / scale), zero), DType::u8),
          full(x.shape(), static_cast<uint8_t>(zero)), scale};
}

/// A window's sum mixes pixels, so a whole image shares a scale, and is rounded before it is
/// padded.
std::optional<Quantized> rounded_windows(const Product& product) {
  const Value& windows = product.left;
  const Value& source = operand(windows, 0);
  const Value inner = behind_padding(source);
  const Indices at = coordinates(windows.shape());
  Ints axes;
  for (int d = 0; d < source.rank(); ++d) {
    const auto moves = [&](const Index& term) {
      return term != 0 && lang::mentions(as<Reindex>(windows)->map.indices[d], term);
    };
    if (std::ranges::any_of(std::span(at).last(product.summed.size()), moves) ||
        (inner && inner.dim(d) != source.dim(d)))
      axes.push_back(d);
  }
  const auto image = inner ? padded_like(source, rounded_activations(inner, axes))
                           : rounded_activations(source, axes);
  if (!image) return std::nullopt;
  return image->viewed([&](const Value& part) { return same_view(windows, part); });
}

Value in_product(const Product& product, const runtime::Target& target) {
  const auto has = [](const Dim& count, int64_t fewest) { return count.constant() >= fewest; };
  const Value& x = product.left;
  const bool has_windows = as<Reindex>(x) != nullptr && product.terms() != x.dim(-1);
  const bool pays =
      has_windows ? has(x.dim(-1), kFewestChannels) && has(product.columns(), kFewestFilters)
                  : has(product.terms(), kFewestTerms) && has(product.columns(), kFewestColumns);
  if (!pays || x.dtype() != DType::f32 || product.right.dtype() != DType::f32) return {};
  const auto weights = rounded_weights(product.right, product.right_labels.size(), true);
  if (!weights) return {};
  const Ints all = all_axes(x);
  const auto rows =
      has_windows ? rounded_windows(product)
                  : rounded_activations(x, {all.end() - std::ssize(product.summed), all.end()});
  return rows ? integer_product(product, *rows, *weights, target) : Value();
}

/// Only whole rows share a scale.
Value in_lookup(const Value& x) {
  const Value& table = operand(x, 0);
  const Indices& at = as<Gather>(x)->map.indices;
  if (x.node()->operands.size() != 2 || at[0] != lookup(0) ||
      table.dim(-1).constant() < kFewestTerms || element_count(table) == 0)
    return {};
  const auto rows = rounded_weights(table, table.rank() - 1, false);
  if (!rows) return {};
  const auto looked_up = [&](const Value& part) {
    return make(x.node()->op, {part, operand(x, 1)});
  };
  return cast(looked_up(rows->q), DType::f32) * looked_up(rows->scale);
}

}  // namespace

Value round_to_int8(const Value& x, const runtime::Target& target) {
  if (as<Gather>(x) != nullptr) return in_lookup(x);
  const auto product = Product::of(x);
  return product ? in_product(*product, target) : Value();
}

}  // namespace cinter::hlir
