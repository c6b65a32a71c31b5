// Moving vectors between registers and memory.
#pragma once

#include "backends/llvm/builder.h"

namespace cinter::backends {

/// The lanes of a vector that hold elements: the first few.
struct ActiveLanes {
  int width = 1;
  /// Unset if only `mask` knows.
  std::optional<int> count = 1;
  /// Null if all are active.
  Value* mask = nullptr;

  static ActiveLanes first(Builder& b, int width, Value* count);
};

/// Where the lanes' elements lie.
struct Address {
  DType dtype;
  /// Of lane 0, or a vector of pointers.
  Value* pointer;
  /// In elements, from one lane to the next. Null with a vector of pointers.
  Value* stride;
};

/// Touches no memory for inactive lanes. With a stride of 0 the result is a scalar.
Value* load(Builder& b, const Address& from, const ActiveLanes& lanes);
void store(Builder& b, Value* value, const Address& to, const ActiveLanes& lanes);

/// What `load` gives at `from` and at each of the next `lang::kTransposedTiers - 1` elements, from
/// short loads and shuffles. The stride and the number of lanes must be known, the width at
/// least 4.
IrValues load_transposed(Builder& b, const Address& from, const ActiveLanes& lanes);

/// Asks for the cache line at `pointer`, which need not be valid.
void prefetch(Builder& b, Value* pointer);

}  // namespace cinter::backends
