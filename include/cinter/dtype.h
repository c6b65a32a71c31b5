#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace cinter {

/// Element types. A `boolean` is one byte that holds 0 or 1.
enum class DType : uint8_t {
  // clang-format off
  boolean, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64,
  // The tiny types, as ONNX defines them. They are moved, cast, quantised and dequantised, but take
  // part in no arithmetic. Each element has a byte, and uses its low bits.
  f8e4m3fn, f8e4m3fnuz, f8e5m2, f8e5m2fnuz, f8e8m0, f4e2m1, i4, i2, u4, u2,
  // clang-format on
};

/// Bytes per element.
int64_t size_of(DType dtype);

/// NumPy's name for the type, such as "float32".
std::string_view name_of(DType dtype);

/// Reads a name such as "float32" or "f32". Throws `InputError` for an unknown one.
DType parse_dtype(std::string_view name);
/// The same, with nothing for an unknown one.
std::optional<DType> find_dtype(std::string_view name);

constexpr bool is_float(DType dtype) { return dtype >= DType::f16 && dtype <= DType::f4e2m1; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_tiny(DType dtype) { return dtype > DType::f64; }
constexpr bool is_integer(DType dtype) { return dtype != DType::boolean && !is_float(dtype); }
constexpr bool is_signed_integer(DType dtype) {
  return (dtype >= DType::i8 && dtype <= DType::i64) || dtype == DType::i4 || dtype == DType::i2;
}

template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;

/// The dtype of a C++ type.
template <Arithmetic T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::f32 : DType::f64;
  } else if constexpr (sizeof(T) == 1) {
    return std::is_signed_v<T> ? DType::i8 : DType::u8;
  } else if constexpr (sizeof(T) == 2) {
    return std::is_signed_v<T> ? DType::i16 : DType::u16;
  } else if constexpr (sizeof(T) == 4) {
    return std::is_signed_v<T> ? DType::i32 : DType::u32;
  } else {
    return std::is_signed_v<T> ? DType::i64 : DType::u64;
  }
}

/// One number of any dtype. 64-bit integers stay exact.
class Scalar {
 public:
  Scalar() = default;

  template <Arithmetic T>
  Scalar(T value) : dtype_(dtype_of<T>()) {
    if constexpr (std::is_floating_point_v<T>) {
      real_ = value;
    } else {
      integer_ = static_cast<int64_t>(+value);
    }
  }

  DType dtype() const { return dtype_; }

  /// Converts as generated code does. Floats round to nearest even. A float becomes an integer by
  /// truncating to 64 bits, with saturation and NaN as 0; integers then wrap to their width.
  Scalar cast(DType to) const;

  double real() const;
  /// The value as `cast(DType::i64)` gives it.
  int64_t integer() const;

  /// The same dtype and the same bits, so NaN equals NaN and 0.0 differs from -0.0.
  bool operator==(const Scalar& other) const;

 private:
  DType dtype_ = DType::i64;
  int64_t integer_ = 0;
  double real_ = 0;
};

}  // namespace cinter
