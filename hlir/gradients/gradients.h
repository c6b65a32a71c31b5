// Reverse-mode differentiation. Only the primitives have rules, so every op that is composed of
// them has a gradient.
#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// The gradient of the sum of `outputs[n] * seeds[n]` for each of `inputs`. No seeds stand for
/// ones. Where a maximum is tied, one element gets all of it. Throws `UnsupportedError` if the way
/// leads through a sort or a routine.
///
/// An input may be a view only if nothing else reads what it shows, because views of views are
/// composed and so pass it by.
Values gradients(const Values& outputs, const Values& inputs, const Values& seeds = {});

/// The same for the results of `function(operands)`, where operands may be views. Those that are
/// absent or no floats get no gradient.
Values pull_back(const std::function<Values(const Values&)>& function, const Values& operands,
                 const Values& seeds);

}  // namespace cinter::hlir
