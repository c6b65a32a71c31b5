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

/// Whether `expr` is a sum of products in which each factor has an axis of its own.
bool is_contraction(const lang::Expr& expr);
bool has_contraction(const lang::Stage& stage);

/// Whether a reduction reads it as a vector of `lanes`, the same in every iteration of `loop`.
bool is_shared_along(const lang::Read& read, const lang::Axis& lanes, const lang::Axis& loop);

/// How many iterations of the stage's loops read the same element.
double reuse_of(const lang::Stage& stage, const lang::Load& load);

/// The loop along which a load that is strided in `lanes` is contiguous, and so can be transposed.
std::optional<size_t> transposed_loop(const lang::Stage& stage, size_t fixed,
                                      const lang::Load& load, const lang::Axis& lanes);

}  // namespace cinter::hlir
