#include "hlir/ops/fill.h"

#include <charconv>
#include <optional>

#include "runtime/support.h"

namespace cinter::hlir {
namespace {

template <class T>
std::optional<Scalar> read(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional<Scalar>(value) : std::nullopt;
}

}  // namespace

Scalar parse_scalar(std::string_view text, DType dtype) {
  std::optional<Scalar> value;
  if (is_integer(dtype)) value = text.starts_with('-') ? read<int64_t>(text) : read<uint64_t>(text);
  if (!value) value = read<double>(text);
  if (!value) fail<ShapeError>("\"{}\" is not a number that float64 can hold", text);
  return value->cast(dtype);
}

}  // namespace cinter::hlir
