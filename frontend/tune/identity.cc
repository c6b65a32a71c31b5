#include "frontend/tune/identity.h"

#include <set>

#include "backends/llvm/digest.h"
#include "cinter/tune.h"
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

std::string machine_of(const Options& options) {
  const runtime::Target target = runtime::Target::of(options);
  return fmt::format("{} with {}, L1 of {} KiB and L2 of {} KiB", backends::host_cpu_name(),
                     runtime::named_set(options.isa).name, target.l1_bytes >> 10,
                     target.l2_bytes >> 10);
}

}  // namespace cinter::frontend

std::optional<std::string> cinter::note_on_plans(const Options& options) {
  if (!options.tuning || options.tuning->plans.empty()) return std::nullopt;
  const std::string here = frontend::machine_of(options);
  if (options.tuning->machine == here) return std::nullopt;
  return fmt::format("the tuning's plans are ignored, since they were timed on {}, and this is {}",
                     options.tuning->machine, here);
}
