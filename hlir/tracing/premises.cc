#include "hlir/tracing/premises.h"

#include "hlir/reference/interpreter.h"
#include "runtime/tensor/memory.h"
#include "runtime/threads/fork.h"

namespace cinter::hlir {

bool Premises::repeats_sample(const Tensors& inputs) const {
  return std::ranges::all_of(pinned_, [&](const auto& entry) {
    return runtime::same_bits(inputs.at(entry.first), entry.second);
  });
}

bool Premises::hold_for(const Tensors& inputs) const {
  if (repeats_sample(inputs)) return true;
  const runtime::ForkGuard guard;
  Interpreter interpreter;
  interpreter.bind(graph_, stacking_ ? stacking_->first_of(inputs) : inputs);
  // In order, since each was built on the answers before it.
  return std::ranges::all_of(all_, [&](const Premise& premise) {
    return runtime::same_bits(interpreter.run(premise.graph)[0], premise.answer);
  });
}

}  // namespace cinter::hlir
