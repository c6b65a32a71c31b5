#pragma once

#include "cinter/tensor.h"

namespace cinter::runtime {

/// Lays large tensors end to end in huge pages. There, weights map evenly onto the sets of a
/// physically indexed L2, and no tensor wastes the rest of a page.
class Arena {
 public:
  /// A vector. It keeps its memory alive by itself.
  Tensor zeros(DType dtype, int64_t count);

 private:
  std::shared_ptr<std::byte> chunk_;
  int64_t used_ = 0, capacity_ = 0;
};

}  // namespace cinter::runtime
