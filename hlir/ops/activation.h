#pragma once

#include "cinter/attributes.h"
#include "hlir/graph/graph.h"

namespace cinter::hlir {

/// The named op. Operands: x.
struct Activate {
  Activation activation;

  std::string name() const { return activation.name(); }
  Value expand(const Values& operands) const;
};

/// The identity adds no node.
Value activate(const Value& x, const Activation& activation);

}  // namespace cinter::hlir
