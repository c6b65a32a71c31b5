// Proving a schedule legal. Dependences are derived from the stages' expressions; where a
// subscript is not affine, they are taken to exist.
#pragma once

#include "lang/expr/stage.h"

namespace cinter::lang {

/// A dependence, in words, that the order of the loops around `stages[stage]` would reverse.
/// Only dependences among stages that share its first `depth + 1` loops are looked at.
std::optional<std::string> reversed_dependence(const Nest& nest, size_t stage, size_t depth);

/// A dependence, in words, between two iterations of that loop of `stages[stage]`.
std::optional<std::string> carried_dependence(const Nest& nest, size_t stage, size_t depth);

/// The isl that this process calls. LLVM's shared library brings its own, which must not win.
std::string isl_version_in_use();

}  // namespace cinter::lang
