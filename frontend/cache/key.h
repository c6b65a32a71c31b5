#pragma once

#include "frontend/compile/source.h"

namespace cinter::cache {

/// A digest of all that decides a program's code: its files or its graph, the options, the target,
/// and this build of cinter. Nothing if the build has no id.
std::optional<std::string> key_of(const frontend::Source& source, const Options& options);

/// A program's key, with the sizes and branches that data decided in a trace of it. Nothing if the
/// graph took more from that data, since its code would then hold it.
std::optional<std::string> key_of(const std::string& program, const hlir::Trace& trace);

}  // namespace cinter::cache
