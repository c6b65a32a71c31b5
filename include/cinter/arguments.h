// What CINN's forms of the calls of `NetBuilder` take.
#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include "cinter/dtype.h"
#include "cinter/index.h"

namespace cinter {

/// A vector that may be given as one of any integers, such as `std::vector<int>`.
template <class T>
struct ListOf : std::vector<T> {
  using std::vector<T>::vector;
  ListOf(std::vector<T> list) : std::vector<T>(std::move(list)) {}
  template <std::integral Integer>
  ListOf(const std::vector<Integer>& list) : std::vector<T>(list.begin(), list.end()) {}
};
using DimList = ListOf<Dim>;
using IntList = ListOf<int64_t>;

/// A number, or lists of lists of numbers.
template <class T>
inline constexpr bool kIsLiteral = Arithmetic<T>;
template <class T>
inline constexpr bool kIsLiteral<std::vector<T>> = kIsLiteral<T>;

}  // namespace cinter
