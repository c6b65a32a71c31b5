#pragma once

#include "cinter/options.h"
#include "hlir/passes/patterns.h"

namespace cinter::frontend {

/// The pattern passes that the options ask for, in order. Throws `InputError` for an unknown name.
std::vector<hlir::PatternPass> selected_passes(const Options& options);

/// A user's pass, as one that the driver can run.
hlir::PatternPass adapted(const CustomPass& pass);

}  // namespace cinter::frontend
