// Which inputs' offsets split a value into sequences.
#pragma once

#include "hlir/tracing/trace.h"

namespace cinter::hlir {

class SplitFinder {
 public:
  explicit SplitFinder(const Trace& trace) : trace_(trace) {}

  /// The inputs in the lineage of a value's first dim, if that still has all their rows and no
  /// more.
  Split split_of(const Values& values);

  /// The splits in the graph that name several inputs.
  std::vector<Split> meetings(const Graph& graph);

 private:
  InputSet inputs_of(const Value& x);
  Split names_of(const InputSet& inputs) const;
  const Indices& sizes_equal_to(const Dim& size);

  const Trace& trace_;
  /// Each list starts with the size that it was made for.
  std::vector<Indices> equals_;
};

/// Of the inputs that a split names, the first that has offsets. Null if none has.
const Tensor* ragged_among(const Split& split, const Tensors& inputs);

}  // namespace cinter::hlir
