#include "cinter/passes.h"

#include "hlir/passes/patterns.h"

namespace cinter {

std::vector<std::string> pass_names() {
  return transformed(hlir::pattern_passes(),
                     [](const hlir::PatternPass& pass) { return pass.name; });
}

bool is_compatible(const std::string& pass) {
  const hlir::PatternPass* found = hlir::find_pattern_pass(pass);
  return found != nullptr && !found->objection_to(hlir::implemented_op_versions());
}

}  // namespace cinter
