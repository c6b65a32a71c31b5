#include "frontend/tune/identity.h"

#include <set>

#include "backends/llvm/digest.h"
#include "frontend/compile/pipeline.h"
#include "hlir/graph/rewrite.h"
#include "runtime/tensor/memory.h"

namespace cinter::frontend {

std::string identity_of(const Source& source) {
  if (!source.digest.empty()) return source.digest;
  // In no order, and without the few numbers that operators bring, since both may change.
  std::set<std::string> digests;
  in_all_bodies(trace(source, {}).graph, [&](hlir::Graph graph) {
    for (const hlir::NodePtr& node : graph.nodes()) {
      const auto* constant = std::get_if<hlir::Constant>(&node->op);
      if (constant != nullptr && is_float(constant->tensor.dtype()) && constant->tensor.rank() > 1)
        digests.insert(backends::digest(runtime::bytes_of(constant->tensor)));
    }
    return graph;
  });
  return backends::digest(join(digests));
}

void require_own_tuning(const Source& source, const Options& options) {
  if (options.tuning && options.tuning->model != identity_of(source))
    throw InputError(
        "the tuning was made for another model, or other weights; tune this one again");
}

}  // namespace cinter::frontend
