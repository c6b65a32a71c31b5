// What can be read off a stage before anything is decided about it.
#pragma once

#include "lang/loops/module.h"

namespace cinter::hlir {

using lang::Axis, lang::Buffer, lang::Expr, lang::kTypicalSize, lang::ScalarOp, lang::Stage;

/// At least 1. What is left of an open size after strides and windows is typical too.
double typical(const Index& size);

int count_functions(const Stage& stage);
int count_divisions(const Stage& stage);
int count_reductions(const Stage& stage);
bool reads_in_reduction(const Stage& stage);

/// Whether `expr` is a sum of products in which each factor has an axis of its own.
bool is_contraction(const Expr& expr);
bool has_contraction(const Stage& stage);
bool has_integer_contraction(const Stage& stage);
/// Whether it is a product in which every loop moves the first factor, as the channels of a
/// depthwise convolution do. No load of that then serves several results.
bool is_depthwise(const Stage& stage);

/// Whether a reduction reads it as a vector of `lanes`, the same in every iteration of `loop`.
bool is_shared_along(const lang::Read& read, const Axis& lanes, const Axis& loop);

/// Whether it is inside the time loop of a scan.
bool is_step(const Stage& stage);
/// Whether such a stage may find other values there in each step.
bool changes_with_time(const Stage& stage, const lang::Load& load);

/// How many iterations of the stage's loops read the same element.
double reuse_of(const Stage& stage, const lang::Load& load);

/// The loop along which a load that is strided in `lanes` is contiguous, and so can be transposed.
std::optional<size_t> transposed_loop(const Stage& stage, size_t fixed, const lang::Load& load,
                                      const Axis& lanes);

}  // namespace cinter::hlir
