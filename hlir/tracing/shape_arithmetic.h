// Runs the arithmetic on small integer tensors with which models compute shapes, on indices.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// What is known of one element: an index, or else where it is first computed.
struct Element {
  std::optional<Index> index;
  Value source = {};
  int64_t position = 0;
};
using SymbolicTensor = std::vector<Element>;

/// The indices, if all are known.
std::optional<Indices> indices_of(const std::optional<SymbolicTensor>& elements);

class ShapeArithmetic {
 public:
  static constexpr int64_t kMaxElements = 256;

  void bind(const Value& x, const Indices& elements);

  /// Nothing for floats, and for tensors that are large or have an open size. A comparison of the
  /// inputs' sizes is decided, and so may leave a guard.
  std::optional<SymbolicTensor> evaluate(const Value& root);

 private:
  Value settle(const Value& x);

  std::unordered_map<Value, std::optional<SymbolicTensor>> known_;
  std::unordered_map<Value, Value> expansions_;
};

}  // namespace cinter::hlir
