// What can be read off a stage before anything is decided about it.
#pragma once

#include "lang/loops/module.h"

namespace cinter::hlir {

using lang::kTypicalSize;

/// At least 1. What is left of an open size after strides and windows is typical too.
double typical(const Index& size);

int count_functions(const lang::Stage& stage);
int count_reductions(const lang::Stage& stage);
bool reads_in_reduction(const lang::Stage& stage);

/// How many iterations of the stage's loops read the same element.
double reuse_of(const lang::Stage& stage, const lang::Load& load);

/// The loop along which a load that is strided in `lanes` is contiguous, and so can be transposed.
std::optional<size_t> transposed_loop(const lang::Stage& stage, size_t fixed,
                                      const lang::Load& load, const lang::Axis& lanes);

}  // namespace cinter::hlir
