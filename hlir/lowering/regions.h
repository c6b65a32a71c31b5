#pragma once

#include "hlir/fusion/tasks.h"
#include "hlir/graph/graph.h"
#include "hlir/lowering/module_builder.h"

namespace cinter::hlir {

/// Adds the calls of a body whose parameters are in these buffers, of which the first `states` may
/// be updated in place. Returns the buffers of its outputs.
using BodyLowering = std::function<std::vector<Buffer>(
    const Graph& body, const std::vector<Buffer>& parameters, size_t states)>;

/// Adds the calls of a branch or a loop. A loop's states must be copies that nothing else reads.
void lower_region(const RegionCall& call, const std::string& label, ModuleBuilder& module,
                  const BodyLowering& lower_body);

}  // namespace cinter::hlir
