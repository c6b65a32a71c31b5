// Checking that a run's data gives what a graph took from the sample's.
#pragma once

#include "hlir/tracing/stacking.h"
#include "hlir/tracing/trace.h"

namespace cinter::hlir {

class Premises {
 public:
  Premises() = default;
  /// With a `stacking`, they read only inputs that the streams share.
  Premises(const Trace& trace, std::optional<Stacking> stacking)
      : all_(trace.premises()),
        pinned_(trace.pinned()),
        graph_{trace.inputs(), {}},
        stacking_(std::move(stacking)) {}

  /// Whether the inputs that the premises read are those of the sample. It allocates nothing.
  bool repeats_sample(const Tensors& inputs) const;

  /// For inputs that pass the trace's guards. Throws `InputError` if they fail a check on the way.
  bool hold_for(const Tensors& inputs) const;

 private:
  std::vector<Premise> all_;
  Tensors pinned_;
  Graph graph_;
  std::optional<Stacking> stacking_;
};

}  // namespace cinter::hlir
