#include "runtime/tensor/arena.h"

#include <cstring>
#include <utility>

#include "runtime/support.h"
#include "runtime/tensor/memory.h"

namespace cinter::runtime {

Tensor Arena::zeros(DType dtype, int64_t count) {
  const int64_t bytes = round_up(checked_size(dtype, {&count, 1}) * size_of(dtype), kAlignment);
  if (bytes < kWorthHugePages) return {dtype, {count}};
  if (used_ + bytes > capacity_) {
    // Pages that stay untouched cost nothing, and each chunk leaves half of one unused.
    constexpr int64_t kChunk = 16 * kHugePage;
    capacity_ = std::max(bytes, kChunk);
    chunk_ = allocate_in_huge_pages(capacity_);
    used_ = 0;
  }
  std::byte* data = chunk_.get() + std::exchange(used_, used_ + bytes);
  std::memset(data, 0, bytes);
  return Tensor::view(dtype, {count}, data, chunk_);
}

}  // namespace cinter::runtime
