#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "runtime/support.h"
#include "runtime/tensor/encoding.h"

namespace cinter {
namespace {

struct Description {
  std::string_view name;
  std::string_view short_name;
  int64_t bytes;
};

// In the order of the enum.
constexpr std::array<Description, 23> kDescriptions = {{
    {"bool", "boolean", 1},
    {"int8", "i8", 1},
    {"int16", "i16", 2},
    {"int32", "i32", 4},
    {"int64", "i64", 8},
    {"uint8", "u8", 1},
    {"uint16", "u16", 2},
    {"uint32", "u32", 4},
    {"uint64", "u64", 8},
    {"float16", "f16", 2},
    {"bfloat16", "bf16", 2},
    {"float32", "f32", 4},
    {"float64", "f64", 8},
    {"float8_e4m3fn", "f8e4m3fn", 1},
    {"float8_e4m3fnuz", "f8e4m3fnuz", 1},
    {"float8_e5m2", "f8e5m2", 1},
    {"float8_e5m2fnuz", "f8e5m2fnuz", 1},
    {"float8_e8m0fnu", "f8e8m0", 1},
    {"float4_e2m1fn", "f4e2m1", 1},
    {"int4", "i4", 1},
    {"int2", "i2", 1},
    {"uint4", "u4", 1},
    {"uint2", "u2", 1},
}};

template <class Integer>
Integer saturate(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(Limits::min())) return Limits::min();
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<Integer>(value);
}

int64_t wrap(int64_t value, DType to) {
  const int64_t unused_bits = 64 - runtime::bits_in(to);
  const uint64_t high = static_cast<uint64_t>(value) << unused_bits;
  return is_signed_integer(to) ? static_cast<int64_t>(high) >> unused_bits
                               : static_cast<int64_t>(high >> unused_bits);
}

}  // namespace

int64_t size_of(DType dtype) { return kDescriptions.at(static_cast<size_t>(dtype)).bytes; }

std::string_view name_of(DType dtype) { return kDescriptions.at(static_cast<size_t>(dtype)).name; }

std::optional<DType> find_dtype(std::string_view name) {
  for (size_t i = 0; i < kDescriptions.size(); ++i) {
    if (name == kDescriptions[i].name || name == kDescriptions[i].short_name)
      return static_cast<DType>(i);
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(name)) return *dtype;
  fail<InputError>("unknown dtype \"{}\"", name);
}

double Scalar::real() const {
  if (is_float(dtype_)) return real_;
  return dtype_ == DType::u64 ? static_cast<double>(static_cast<uint64_t>(integer_))
                              : static_cast<double>(integer_);
}

int64_t Scalar::integer() const { return is_float(dtype_) ? saturate<int64_t>(real_) : integer_; }

Scalar Scalar::cast(DType to) const {
  if (to == dtype_) return *this;
  Scalar result;
  result.dtype_ = to;
  if (to == DType::boolean) {
    result.integer_ = real() != 0 ? 1 : 0;
  } else if (to == DType::u64 && is_float(dtype_)) {
    result.integer_ = static_cast<int64_t>(saturate<uint64_t>(real_));
  } else if (is_integer(to)) {
    result.integer_ = wrap(integer(), to);
  } else if (runtime::is_encoded(to)) {
    result.real_ = runtime::decode(runtime::encode(*this, to), to);
  } else if (to == DType::f64) {
    result.real_ = real();
  } else if (dtype_ == DType::i64) {  // Going through double would round twice.
    result.real_ = static_cast<float>(integer_);
  } else if (dtype_ == DType::u64) {
    result.real_ = static_cast<float>(static_cast<uint64_t>(integer_));
  } else {
    result.real_ = static_cast<float>(real());
  }
  return result;
}

bool Scalar::operator==(const Scalar& other) const {
  return dtype_ == other.dtype_ && integer_ == other.integer_ &&
         std::bit_cast<uint64_t>(real_) == std::bit_cast<uint64_t>(other.real_);
}

}  // namespace cinter
