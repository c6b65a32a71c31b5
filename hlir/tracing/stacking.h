#pragma once

#include <set>

#include "cinter/index.h"
#include "cinter/tensor.h"

namespace cinter::hlir {

/// How a run serves many streams: each output, and each input that they do not share, has one more
/// leading dim.
struct Stacking {
  std::set<std::string> shared;
  /// Whether one stream's sizes are those of the sample, which gives faster code for only those.
  bool fixes_sizes;

  /// The inputs of the first stream. They share the memory of `inputs`.
  Tensors first_of(const Tensors& inputs) const;
};

/// The open size that counts the streams. Unlike a batch size, it is seldom small.
const Dim& stream_count();
bool counts_streams(const Dim& size);

/// With a leading dim of 1. It shares the elements.
Tensor as_stack(const Tensor& tensor);

/// Entry `n` of the leading dim, without that dim, or `count` entries, with it. Both are views.
Tensor entry_of(const Tensor& stack, int64_t n);
Tensor entries_of(const Tensor& stack, int64_t first, int64_t count);

}  // namespace cinter::hlir
