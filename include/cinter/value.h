#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cinter/dtype.h"
#include "cinter/index.h"

namespace cinter {

namespace hlir {
struct Node;
}

/// A tensor in a graph that is being built. It has a type, but no elements yet.
class Value {
 public:
  /// Stands for an optional operand that is absent.
  Value() = default;
  explicit Value(std::shared_ptr<const hlir::Node> node, size_t result = 0)
      : node_(std::move(node)), result_(result) {}

  explicit operator bool() const { return node_ != nullptr; }

  DType dtype() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative axis counts from the end.
  const Dim& dim(int64_t axis) const;
  /// The type, such as "float32[batch,128]".
  std::string str() const;

  const std::shared_ptr<const hlir::Node>& node() const { return node_; }
  size_t result() const { return result_; }

  /// Whether both are the same value of the graph.
  bool operator==(const Value& other) const = default;

 private:
  std::shared_ptr<const hlir::Node> node_;
  size_t result_ = 0;
};

using Values = std::vector<Value>;

}  // namespace cinter
