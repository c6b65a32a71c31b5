#include "runtime/tensor/memory.h"

#include "runtime/support.h"

namespace cinter::runtime {
namespace {

std::shared_ptr<std::byte> allocate(int64_t bytes, int64_t huge_from) {
  std::byte* memory = try_allocate(bytes, huge_from);
  if (memory == nullptr) fail<Error>("out of memory: cannot allocate {} bytes", bytes);
  return {memory, std::free};
}

}  // namespace

int64_t checked_size(DType dtype, std::span<const int64_t> shape) {
  if (shape.size() > kMaxRank) {
    fail<ShapeError>("rank {} is over the limit of {}", shape.size(), kMaxRank);
  }
  // Zeros are left out, so that the strides of an empty tensor cannot overflow either.
  int64_t bytes = size_of(dtype);
  for (int64_t dim : shape) {
    if (dim < 0) fail<ShapeError>("shape [{}] has a negative size", join(shape, ","));
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(dim, 1), &bytes) || bytes > kMaxBytes) {
      fail<ShapeError>("{}[{}] is over the size limit of 1 TiB", dtype, join(shape, ","));
    }
  }
  return contains(shape, 0) ? 0 : bytes / size_of(dtype);
}

std::shared_ptr<std::byte> allocate(int64_t bytes) { return allocate(bytes, 4 * kHugePage); }

std::shared_ptr<std::byte> allocate_in_huge_pages(int64_t bytes) {
  return allocate(bytes, kWorthHugePages);
}

}  // namespace cinter::runtime
