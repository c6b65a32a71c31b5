#include <algorithm>
#include <cmath>
#include <numeric>

#include "cinter/dtype.h"
#include "runtime/call/abi.h"

namespace cinter::runtime {
namespace {

template <class Key>
bool less(Key a, Key b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

/// Calls `function` with the keys as what they are.
template <class Function>
void with_keys(const void* keys, int64_t type, Function function) {
  const auto dtype = static_cast<DType>(type);
  if (dtype == DType::f32) return function(static_cast<const float*>(keys));
  if (dtype == DType::f64) return function(static_cast<const double*>(keys));
  if (dtype == DType::u64) return function(static_cast<const uint64_t*>(keys));
  function(static_cast<const int64_t*>(keys));
}

template <class Key>
void argsort(const Key* keys, int64_t* positions, int64_t rows, int64_t length, bool descending,
             int64_t wanted) {
  for (int64_t row = 0; row < rows; ++row, keys += length, positions += length) {
    std::iota(positions, positions + length, 0);
    // Ties go by position, because std::stable_sort would allocate.
    const auto precedes = [&](int64_t a, int64_t b) {
      if (less(keys[a], keys[b])) return !descending;
      return less(keys[b], keys[a]) ? descending : a < b;
    };
    if (wanted < length / 4) {
      std::partial_sort(positions, positions + wanted, positions + length, precedes);
    } else {
      std::sort(positions, positions + length, precedes);
    }
  }
}

template <class Key>
void order_rows(const Key* keys, int64_t* positions, int64_t rows, int64_t columns) {
  std::iota(positions, positions + rows, 0);
  std::sort(positions, positions + rows, [&](int64_t a, int64_t b) {
    for (int64_t n = 0; n < columns; ++n) {
      const Key x = keys[a * columns + n], y = keys[b * columns + n];
      if (less(x, y) || less(y, x)) return less(x, y);
    }
    return a < b;
  });
}

}  // namespace

void cinter_argsort(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  with_keys(buffers[0], integers[2], [&](const auto* keys) {
    argsort(keys, static_cast<int64_t*>(buffers[1]), integers[0], integers[1], integers[3] != 0,
            integers[4]);
  });
}

void cinter_order_rows(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  with_keys(buffers[0], integers[2], [&](const auto* keys) {
    order_rows(keys, static_cast<int64_t*>(buffers[1]), integers[0], integers[1]);
  });
}

}  // namespace cinter::runtime
