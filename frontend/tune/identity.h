// What ties a tuning to its model and to its machine.
#pragma once

#include "frontend/compile/source.h"

namespace cinter::frontend {

/// A digest of a model's files or, for a program that was built, of its weights. Tuning files hold
/// it, so it must never change for the same model.
std::string identity_of(const Source& source);

/// Throws `InputError` if the options have a tuning that was made for another model.
void require_own_tuning(const Source& source, const Options& options);

/// The kind of core, its caches, and the ISA that the options ask for.
std::string machine_of(const Options& options);

}  // namespace cinter::frontend
