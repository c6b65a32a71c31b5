#include "frontend/compile/passes.h"

#include "runtime/threads/fork.h"

namespace cinter {

std::vector<hlir::PatternPass> frontend::selected_passes(const Options& options) {
  std::vector<std::string> names = pass_names();
  std::vector<hlir::PatternPass> passes;
  for (const CustomPass& pass : options.custom_passes) {
    if (pass.name.empty() || !pass.pattern) throw InputError("a pass needs a name and a pattern");
    if (contains(names, pass.name) || hlir::find_pattern_pass(pass.name) != nullptr)
      fail<InputError>("there is already a pass named \"{}\"", pass.name);
    names.push_back(pass.name);
    passes.push_back(adapted(pass));
  }
  append(passes, hlir::pattern_passes());
  if (!options.passes) return passes;
  for (const std::string& name : *options.passes) {
    if (!contains(names, name) && hlir::find_pattern_pass(name) == nullptr)
      fail<InputError>("unknown pass \"{}\"; the passes are {}", name, join(names));
  }
  std::erase_if(passes, [&](const hlir::PatternPass& pass) {
    return std::ranges::none_of(*options.passes, [&](const std::string& name) {
      return name == pass.name || contains(pass.other_names, name);
    });
  });
  return passes;
}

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
