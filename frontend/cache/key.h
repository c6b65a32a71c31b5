#pragma once

#include <optional>
#include <string>

#include "frontend/source.h"

namespace cinter::cache {

/// A digest of all that decides a program's code: its files or its graph, the options, the target,
/// and this build of cinter. Nothing if the build has no id.
std::optional<std::string> key_of(const frontend::Source& source, const Options& options);

}  // namespace cinter::cache
