// Formatting, errors and small helpers that every layer uses.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <concepts>
#include <iterator>
#include <string>
#include <vector>

#include "cinter/dtype.h"
#include "cinter/error.h"

namespace cinter {

template <class T>
concept Printable = requires(const T& value) {
  { value.str() } -> std::convertible_to<std::string>;
};

template <class Exception, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Exception(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void fail_internal(const char* condition, const char* file, int line);

/// Rethrows the `Error` being handled, as the same type, with "`context`: " before its message.
[[noreturn]] void rethrow_in(std::string_view context);

/// For cinter's own bugs. It throws, so that a bug in one model does not end a service.
#define CINTER_ASSERT(condition) \
  ((condition) ? void() : ::cinter::fail_internal(#condition, __FILE_NAME__, __LINE__))

template <class Range, class Function>
auto transformed(const Range& range, Function&& function) {
  std::vector<std::decay_t<decltype(function(*std::begin(range)))>> result;
  result.reserve(std::size(range));
  for (const auto& item : range) result.push_back(function(item));
  return result;
}

template <class Range, class T>
bool contains(const Range& range, const T& item) {
  return std::find(std::begin(range), std::end(range), item) != std::end(range);
}

template <class T, class Range>
void append(std::vector<T>& to, const Range& items) {
  to.insert(to.end(), std::begin(items), std::end(items));
}

template <class Range>
std::string join(const Range& range, std::string_view separator = ", ") {
  std::string text;
  bool first = true;
  for (const auto& item : range) {
    text += fmt::format("{}{}", first ? "" : separator, item);
    first = false;
  }
  return text;
}

/// What the text of an attribute or an option stands for.
template <class T, class Exception = ShapeError>
T choose(std::string_view what, std::string_view text,
         std::initializer_list<std::pair<std::string_view, T>> choices) {
  for (const auto& [name, meaning] : choices) {
    if (name == text) return meaning;
  }
  fail<Exception>("{} is \"{}\", but must be one of {}", what, text,
                  join(transformed(choices, [](const auto& choice) { return choice.first; })));
}

/// A set of lambdas for `std::visit`.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

constexpr uint64_t hash_combine(uint64_t seed, uint64_t value) {
  const uint64_t mixed = (seed ^ (seed >> 29) ^ value) * 0x9e3779b97f4a7c15 + seed;
  return mixed ^ (mixed >> 32);
}

/// For a non-negative `a` and a positive `b`.
constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

}  // namespace cinter

// These copy their text, because clang and GCC give fmt's `format_to` different symbols, so one
// compiler finds it in the other's libfmt only by luck.
template <cinter::Printable T>
struct fmt::formatter<T> : fmt::formatter<fmt::string_view> {
  auto format(const T& value, fmt::format_context& context) const {
    const std::string text = value.str();
    return std::copy(text.begin(), text.end(), context.out());
  }
};

template <>
struct fmt::formatter<cinter::DType> : fmt::formatter<fmt::string_view> {
  auto format(cinter::DType dtype, fmt::format_context& context) const {
    return std::copy(name_of(dtype).begin(), name_of(dtype).end(), context.out());
  }
};

template <>
struct fmt::formatter<cinter::Scalar> : fmt::formatter<fmt::string_view> {
  auto format(const cinter::Scalar& x, fmt::format_context& context) const {
    using enum cinter::DType;
    const std::string text = x.dtype() == f64      ? fmt::format("{}", x.real())
                             : is_float(x.dtype()) ? fmt::format("{}", static_cast<float>(x.real()))
                             : x.dtype() == u64 ? std::to_string(static_cast<uint64_t>(x.integer()))
                                                : std::to_string(x.integer());
    return std::copy(text.begin(), text.end(), context.out());
  }
};
