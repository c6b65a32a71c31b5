#include "hlir/ops/fill.h"

#include <charconv>
#include <cmath>

#include "hlir/tracing/computed_sizes.h"
#include "hlir/tracing/known_values.h"

namespace cinter::hlir {
namespace {

template <class T>
std::optional<Scalar> read(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional<Scalar>(value) : std::nullopt;
}

/// The integer that a float was converted from, or else `x`.
const Value& before_conversion(const Value& x) {
  const bool converts = is_map(x, ScalarOp::cast) && is_float(x.dtype()) && !is_half(x.dtype());
  return converts && !is_float(operand(x, 0).dtype()) ? operand(x, 0) : x;
}

/// Whether it is a constant, or a formula of sizes.
bool is_known(const Value& x) {
  return !varies(x) || symbolic_elements(before_conversion(x)).has_value();
}

bool equals(const Value& x, int number) {
  return !varies(x) && known_tensor(reshape(x, {})).at(0).real() == number;
}

/// A scalar as an index, if it is an integer, or a float that is known to be a whole number.
std::optional<Index> whole_number(const Value& x) {
  constexpr double kExact = 1 << 24;
  const Value scalar = reshape(before_conversion(x), {});
  if (!is_float(scalar.dtype())) return known_indices(scalar)[0];
  const double value = known_tensor(scalar).at(0).real();
  if (value != std::floor(value) || std::abs(value) > kExact) return std::nullopt;
  return std::llround(value);
}

Value count_integers(const Value& start, const Value& end, const Value& step) {
  // Unsigned, since the distance may not fit in int64.
  const auto forwards = [&](const Value& x) { return cast(select(step > 0, x, -x), DType::u64); };
  const Value count = minimum((forwards(end - start) - 1) / forwards(step) + 1, INT64_MAX);
  return select(select(step > 0, start < end, end < start), cast(count, DType::i64), 0);
}

Value count_floats(const Value& start, const Value& end, const Value& step) {
  return cast(maximum(map(ScalarOp::ceil, {(end - start) / step}), 0), DType::i64);
}

}  // namespace

Scalar parse_scalar(std::string_view text, DType dtype) {
  std::optional<Scalar> value;
  if (is_integer(dtype)) value = text.starts_with('-') ? read<int64_t>(text) : read<uint64_t>(text);
  if (!value) value = read<double>(text);
  if (!value) fail<ShapeError>("\"{}\" is not a number that float64 can hold", text);
  return value->cast(dtype);
}

Value arange(const Value& start, const Value& end, const Value& step, DType counted_in) {
  const DType dtype = start.dtype();
  if (equals(step, 0)) throw ShapeError("the step is 0");
  // Counting from 0 gives the same size as any other use of that end.
  const bool counts =
      is_signed_integer(dtype) && uniform_value(start) && equals(start, 0) && equals(step, 1);
  if (counts && !is_known(end)) {
    const Dim count = named_size(computed_indices(reshape(end, {}))[0]);
    return cast(iota({count}), dtype);
  }
  if (is_known(start) && is_known(end) && !varies(step)) {
    const auto from = whole_number(start), to = whole_number(end), by = whole_number(step);
    if (from && to && by) {
      const int64_t stride = specialise(*by);
      const Index distance = stride > 0 ? *to - *from : *from - *to;
      return cast(iota({lang::ceil_div(max(distance, 0), max(stride, -Index(stride)))},
                       [&](const Indices& at) { return *from + at[0] * stride; }),
                  dtype);
    }
  }
  // The graph needs only the count. Each run computes the elements.
  const auto as_scalar = [&](const Value& x, DType real) {
    return cast(reshape(x, {}), is_float(dtype) ? real : DType::i64);
  };
  const Value zero = checked(cast(equal(reshape(step, {}), 0), DType::i64), 0, 0, "the step is 0");
  const Value count = (is_float(dtype) ? count_floats : count_integers)(
      as_scalar(start, counted_in), as_scalar(end, counted_in), as_scalar(step, counted_in));
  const Value number = iota(computed_sizes(zero + count));
  const Value first = as_scalar(start, DType::f64);
  return cast(first + cast(number, first.dtype()) * as_scalar(step, DType::f64), dtype);
}

}  // namespace cinter::hlir
