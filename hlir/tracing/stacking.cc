#include "hlir/tracing/stacking.h"

#include "lang/index/index.h"

namespace cinter::hlir {
namespace {

Tensor view_from(const Tensor& stack, int64_t first, std::vector<int64_t> shape) {
  const auto* start = static_cast<const std::byte*>(stack.data());
  return Tensor::view(stack.dtype(), std::move(shape),
                      const_cast<std::byte*>(start) + first * (stack.bytes() / stack.shape()[0]));
}

}  // namespace

const Dim& stream_count() {
  static const Dim kCount("<streams>");
  return kCount;
}

bool counts_streams(const Dim& size) { return lang::mentions(size, stream_count()); }

Tensor as_stack(const Tensor& tensor) {
  std::vector<int64_t> shape = tensor.shape();
  shape.insert(shape.begin(), 1);
  return tensor.reshaped(std::move(shape));
}

Tensor entry_of(const Tensor& stack, int64_t n) {
  return view_from(stack, n, {stack.shape().begin() + 1, stack.shape().end()});
}

Tensor entries_of(const Tensor& stack, int64_t first, int64_t count) {
  std::vector<int64_t> shape = stack.shape();
  shape[0] = count;
  return view_from(stack, first, std::move(shape));
}

Tensors Stacking::first_of(const Tensors& inputs) const {
  Tensors first;
  for (const auto& [name, all] : inputs)
    first[name] = shared.contains(name) ? all : entry_of(all, 0);
  return first;
}

}  // namespace cinter::hlir
