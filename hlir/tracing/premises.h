// Checking that a run's data gives what a graph took from the sample's.
#pragma once

#include "hlir/tracing/trace.h"

namespace cinter::hlir {

class Premises {
 public:
  Premises() = default;
  explicit Premises(const Trace& trace)
      : all_(trace.premises()), pinned_(trace.pinned()), graph_{trace.inputs(), {}} {}

  /// Whether the inputs that the premises read are those of the sample. It allocates nothing.
  bool repeats_sample(const Tensors& inputs) const;

  /// For inputs that pass the trace's guards. Throws `InputError` if they fail a check on the way.
  bool hold_for(const Tensors& inputs) const;

 private:
  std::vector<Premise> all_;
  Tensors pinned_;
  Graph graph_;
};

}  // namespace cinter::hlir
