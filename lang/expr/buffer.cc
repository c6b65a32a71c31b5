#include <numeric>

#include "lang/expr/expr.h"

namespace cinter::lang {

Buffer make_buffer(std::string name, DType dtype, Shape shape, std::vector<int> order) {
  if (order.empty()) {
    order.resize(shape.size());
    std::iota(order.begin(), order.end(), 0);
  }
  std::vector<Index> strides(shape.size());
  Index elements = 1;
  for (auto dim = order.rbegin(); dim != order.rend(); ++dim) {
    strides[*dim] = elements;
    elements = elements * shape[*dim];
  }
  return make_buffer({std::move(name), dtype, std::move(shape), std::move(strides), elements});
}

Buffer make_buffer(BufferNode node) {
  return Buffer(std::make_shared<BufferNode>(std::move(node)));
}

Index address_of(const Buffer& buffer, std::span<const Index> indices) {
  const BufferNode& node = *buffer.node();
  Index address;
  for (size_t dim = 0; dim < indices.size(); ++dim) {
    const bool wraps = dim == 0 && node.window != 0;
    address = address + (wraps ? indices[dim] % node.window : indices[dim]) * node.strides[dim];
  }
  return address;
}

const std::string& Buffer::name() const { return node_->name; }
DType Buffer::dtype() const { return node_->dtype; }
const Shape& Buffer::shape() const { return node_->shape; }

}  // namespace cinter::lang
