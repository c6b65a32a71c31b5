#include "cinter/passes.h"

#include "hlir/passes/patterns.h"
#include "runtime/threads/fork.h"

namespace cinter {

std::vector<std::string> pass_names() {
  const runtime::ForkGuard guard;
  return transformed(hlir::pattern_passes(),
                     [](const hlir::PatternPass& pass) { return pass.name; });
}

bool is_compatible(const std::string& pass) {
  const runtime::ForkGuard guard;
  const hlir::PatternPass* found = hlir::find_pattern_pass(pass);
  return found != nullptr && !found->objection_to(hlir::implemented_op_versions());
}

}  // namespace cinter
