#pragma once

#include <string>
#include <vector>

namespace cinter {

/// The pattern passes that `Options::passes` may name, in the order in which they run.
std::vector<std::string> pass_names();

/// Whether the pass understands its ops at the versions that this build implements. False for an
/// unknown name.
bool is_compatible(const std::string& pass);

}  // namespace cinter
