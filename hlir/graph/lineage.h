// Where the rows of a value came from. Any input may bring sequence offsets, and they belong to the
// values that have that input's rows, whatever the sizes are called.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

const std::vector<InputSet>& lineage_of(const Value& x);

void unite(InputSet& inputs, const InputSet& more);

/// Fills in the lineage of a node's results.
void infer_lineage(const Op& op, const Values& operands, std::vector<Type>& results);

/// Gives dims of `type` the lineage that the same dims of `x` have too.
void inherit_lineage(Type& type, const Value& x);

}  // namespace cinter::hlir
