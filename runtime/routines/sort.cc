#include <algorithm>
#include <cmath>
#include <numeric>

#include "cinter/dtype.h"
#include "runtime/call/abi.h"

namespace cinter::runtime {
namespace {

template <class Key>
void argsort(const void* data, int64_t* positions, int64_t rows, int64_t length, bool descending,
             int64_t wanted) {
  const auto less = [](Key a, Key b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  const auto* keys = static_cast<const Key*>(data);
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

}  // namespace

void cinter_argsort(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  const auto dtype = static_cast<DType>(integers[2]);
  const auto sort = dtype == DType::f32   ? argsort<float>
                    : dtype == DType::f64 ? argsort<double>
                    : dtype == DType::u64 ? argsort<uint64_t>
                                          : argsort<int64_t>;
  sort(buffers[0], static_cast<int64_t*>(buffers[1]), integers[0], integers[1], integers[3] != 0,
       integers[4]);
}

}  // namespace cinter::runtime
