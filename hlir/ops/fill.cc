#include "hlir/ops/fill.h"

#include <charconv>
#include <cmath>
#include <optional>

#include "hlir/known_values.h"
#include "hlir/ops/elementwise.h"
#include "hlir/ops/shape.h"
#include "hlir/trace.h"

namespace cinter::hlir {
namespace {

template <class T>
std::optional<Scalar> read(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional<Scalar>(value) : std::nullopt;
}

/// A scalar as a size, if it is an integer, or a float that is known to be a whole number.
std::optional<Index> whole_number(const Value& x) {
  constexpr double kExact = 1 << 24;
  if (!is_float(x.dtype())) return known_sizes(reshape(x, {}))[0];
  if (is_map(x, ScalarOp::cast) && !is_half(x.dtype()) && !is_float(operand(x, 0).dtype()))
    return whole_number(operand(x, 0));
  const double value = known_tensor(reshape(x, {})).at(0).real();
  if (value != std::floor(value) || std::abs(value) > kExact) return std::nullopt;
  return std::llround(value);
}

double known_real(const Value& x) { return known_tensor(reshape(x, {})).at(0).real(); }

}  // namespace

Scalar parse_scalar(std::string_view text, DType dtype) {
  std::optional<Scalar> value;
  if (is_integer(dtype)) value = text.starts_with('-') ? read<int64_t>(text) : read<uint64_t>(text);
  if (!value) value = read<double>(text);
  if (!value) fail<ShapeError>("\"{}\" is not a number that float64 can hold", text);
  return value->cast(dtype);
}

Value arange(const Value& start, const Value& end, const Value& step) {
  const DType dtype = start.dtype();
  const double delta = known_real(step);
  if (delta == 0) throw ShapeError("the step is 0");
  const auto from = whole_number(start);
  const auto to = whole_number(end);
  if (const auto whole = whole_number(step); whole && from && to) {
    const int64_t stride = specialise(*whole);
    const Index distance = stride > 0 ? *to - *from : *from - *to;
    return cast(iota({lang::ceil_div(max(distance, 0), max(stride, -Index(stride)))},
                     [&](const Indices& at) { return *from + at[0] * stride; }),
                dtype);
  }
  const double first = known_real(start);
  // The count is rounded as the dtype rounds, or 0 to 0.3 by 0.1 would have four elements.
  const Scalar steps = (known_real(end) - first) / delta;
  const double count = std::ceil(steps.cast(is_half(dtype) ? DType::f32 : dtype).real());
  const Value number = iota({std::max<int64_t>(Scalar(count).integer(), 0)},
                            [](const Indices& at) { return at[0]; });
  return cast(first + cast(number, DType::f64) * delta, dtype);
}

}  // namespace cinter::hlir
