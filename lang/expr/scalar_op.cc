#include "lang/expr/scalar_op.h"

#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "cinter/tensor.h"
#include "runtime/support.h"
#include "runtime/tensor/encoding.h"

namespace cinter::lang {
namespace {

enum Takes : uint8_t { kFloats = 1, kIntegers = 2, kBooleans = 4, kEncoded = 8 };
constexpr int kNumbers = kFloats | kIntegers;
constexpr int kAnything = kNumbers | kBooleans | kEncoded;

struct Description {
  std::string_view name;
  size_t arity;
  int takes;
  double (*unary)(double) = nullptr;
};

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

// In the order of the enum.
const std::array<Description, static_cast<size_t>(ScalarOp::bitcast) + 1> kDescriptions = {{
    {"add", 2, kNumbers},
    {"sub", 2, kNumbers},
    {"mul", 2, kNumbers},
    {"div", 2, kNumbers},
    {"rem", 2, kNumbers},
    {"neg", 1, kNumbers, [](double x) { return -x; }},
    {"abs", 1, kNumbers, std::fabs},
    {"min", 2, kNumbers | kBooleans},
    {"max", 2, kNumbers | kBooleans},
    {"eq", 2, kNumbers | kBooleans},
    {"ne", 2, kNumbers | kBooleans},
    {"lt", 2, kNumbers | kBooleans},
    {"le", 2, kNumbers | kBooleans},
    {"and", 2, kIntegers | kBooleans},
    {"or", 2, kIntegers | kBooleans},
    {"xor", 2, kIntegers | kBooleans},
    {"not", 1, kIntegers | kBooleans},
    {"shl", 2, kIntegers},
    {"shr", 2, kIntegers},
    {"clz", 1, kIntegers},
    {"popcount", 1, kIntegers},
    {"sqrt", 1, kFloats, std::sqrt},
    {"cbrt", 1, kFloats, std::cbrt},
    {"exp", 1, kFloats, std::exp},
    {"expm1", 1, kFloats, std::expm1},
    {"log", 1, kFloats, std::log},
    {"log1p", 1, kFloats, std::log1p},
    {"log2", 1, kFloats, std::log2},
    {"log10", 1, kFloats, std::log10},
    {"sigmoid", 1, kFloats, logistic},
    {"erf", 1, kFloats, std::erf},
    {"floor", 1, kFloats, std::floor},
    {"ceil", 1, kFloats, std::ceil},
    {"trunc", 1, kFloats, std::trunc},
    {"rint", 1, kFloats, std::rint},
    {"round", 1, kFloats, std::round},
    {"sin", 1, kFloats, std::sin},
    {"cos", 1, kFloats, std::cos},
    {"tan", 1, kFloats, std::tan},
    {"asin", 1, kFloats, std::asin},
    {"acos", 1, kFloats, std::acos},
    {"atan", 1, kFloats, std::atan},
    {"sinh", 1, kFloats, std::sinh},
    {"cosh", 1, kFloats, std::cosh},
    {"tanh", 1, kFloats, std::tanh},
    {"asinh", 1, kFloats, std::asinh},
    {"acosh", 1, kFloats, std::acosh},
    {"atanh", 1, kFloats, std::atanh},
    {"pow", 2, kFloats},
    {"atan2", 2, kFloats},
    {"narrow", 1, kFloats,
     [](double x) { return std::abs(x) < 0x1p-126 ? std::copysign(0, x) : x; }},
    {"select", 3, kAnything},
    {"cast", 1, kAnything},
    {"bitcast", 1, kNumbers | kEncoded},
}};

const Description& describe(ScalarOp op) { return kDescriptions[static_cast<size_t>(op)]; }

Takes class_of(DType dtype) {
  if (runtime::is_encoded(dtype)) return kEncoded;
  if (is_float(dtype)) return kFloats;
  return is_integer(dtype) ? kIntegers : kBooleans;
}

Scalar on_floats(ScalarOp op, double a, double b) {
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div: return a / b;
    case ScalarOp::rem: return std::fmod(a, b);
    case ScalarOp::min: return a < b || std::isnan(a) ? a : b;
    case ScalarOp::max: return a > b || std::isnan(a) ? a : b;
    case ScalarOp::eq: return a == b;
    case ScalarOp::ne: return a != b;
    case ScalarOp::lt: return a < b;
    case ScalarOp::le: return a <= b;
    case ScalarOp::pow: return std::pow(a, b);
    case ScalarOp::atan2: return std::atan2(a, b);
    default: return describe(op).unary(a);
  }
}

/// Works on unsigned words, which wrap. Signed operands arrive sign-extended.
uint64_t on_integers(ScalarOp op, DType dtype, uint64_t a, uint64_t b) {
  const bool is_signed = is_signed_integer(dtype);
  const auto x = static_cast<int64_t>(a);
  const auto y = static_cast<int64_t>(b);
  const bool less = is_signed ? x < y : a < b;
  const uint64_t width = 8 * size_of(dtype);
  const uint64_t own_bits = a << (64 - width);
  switch (op) {
    case ScalarOp::add: return a + b;
    case ScalarOp::sub: return a - b;
    case ScalarOp::mul: return a * b;
    case ScalarOp::div:
      if (b == 0) return 0;
      if (!is_signed) return a / b;
      return y == -1 ? -a : x / y;
    case ScalarOp::rem: return b == 0 ? 0 : a - b * on_integers(ScalarOp::div, dtype, a, b);
    case ScalarOp::neg: return -a;
    case ScalarOp::abs: return is_signed && x < 0 ? -a : a;
    case ScalarOp::min: return less ? a : b;
    case ScalarOp::max: return less ? b : a;
    case ScalarOp::eq: return a == b ? 1 : 0;
    case ScalarOp::ne: return a != b ? 1 : 0;
    case ScalarOp::lt: return less ? 1 : 0;
    case ScalarOp::le: return less || a == b ? 1 : 0;
    case ScalarOp::bit_and: return a & b;
    case ScalarOp::bit_or: return a | b;
    case ScalarOp::bit_xor: return a ^ b;
    case ScalarOp::bit_not: return dtype == DType::boolean ? a ^ 1 : ~a;
    case ScalarOp::shl: return b < width ? a << b : 0;
    case ScalarOp::shr:
      if (is_signed) return x >> std::min(b, width - 1);
      return b < width ? a >> b : 0;
    case ScalarOp::clz: return std::min<uint64_t>(std::countl_zero(own_bits), width);
    default: return std::popcount(own_bits);
  }
}

}  // namespace

std::string_view name_of(ScalarOp op) { return describe(op).name; }

std::string_view name_of(Combine combine) {
  if (combine == Combine::sum) return "sum";
  return combine == Combine::product ? "product" : name_of(op_of(combine));
}

DType result_of(ScalarOp op, std::span<const DType> operands, DType cast_to) {
  const Description& description = describe(op);
  CINTER_ASSERT(operands.size() == description.arity);
  if (op == ScalarOp::select) {
    if (operands[0] != DType::boolean) {
      fail<ShapeError>("select: the condition is {}, not bool", operands[0]);
    }
    operands = operands.subspan(1);
  }
  const DType dtype = operands[0];
  if (operands.back() != dtype) {
    fail<ShapeError>("{}: dtypes differ: {} and {}", description.name, dtype, operands.back());
  }
  if ((description.takes & class_of(dtype)) == 0) {
    fail<ShapeError>("{} does not take {}", description.name, dtype);
  }
  if (op == ScalarOp::bitcast &&
      (size_of(cast_to) != size_of(dtype) || cast_to == DType::boolean)) {
    fail<ShapeError>("bitcast: {} cannot be read as {}", dtype, cast_to);
  }
  if (op == ScalarOp::cast || op == ScalarOp::bitcast) return cast_to;
  if (op == ScalarOp::narrow) return DType::bf16;
  return op >= ScalarOp::eq && op <= ScalarOp::le ? DType::boolean : dtype;
}

Scalar evaluate(ScalarOp op, std::span<const Scalar> operands, DType result) {
  const Scalar& a = operands.front();
  const Scalar& b = operands.back();
  if (op == ScalarOp::select) return operands[a.integer() != 0 ? 1 : 2];
  if (op == ScalarOp::cast) return a.cast(result);
  if (op == ScalarOp::bitcast) return Tensor::view(result, {}, Tensor::scalar(a).data()).at(0);
  if (is_float(a.dtype())) return on_floats(op, a.real(), b.real()).cast(result);
  return Scalar(on_integers(op, a.dtype(), a.integer(), b.integer())).cast(result);
}

ScalarOp op_of(Combine combine) {
  constexpr std::array kOps = {ScalarOp::add, ScalarOp::mul, ScalarOp::min, ScalarOp::max};
  return kOps[static_cast<size_t>(combine)];
}

Scalar identity_of(Combine combine, DType dtype) {
  if (combine == Combine::sum) return Scalar(0).cast(dtype);
  if (combine == Combine::product) return Scalar(1).cast(dtype);
  const bool largest = combine == Combine::min;
  if (is_float(dtype))
    return Scalar((largest ? 1 : -1) * std::numeric_limits<double>::infinity()).cast(dtype);
  const uint64_t lowest =
      is_signed_integer(dtype) ? uint64_t{1} << (runtime::bits_in(dtype) - 1) : 0;
  return Scalar(largest ? lowest - 1 : lowest).cast(dtype);
}

}  // namespace cinter::lang
