// Tensor expressions and schedules, for kernels of your own.
#pragma once

#include "cinter/lang/expr.h"
#include "cinter/lang/function.h"
#include "cinter/lang/schedule.h"
#include "cinter/model.h"

namespace cinter::lang {

/// The result runs like any model, with the function's inputs and the schedule's outputs by name.
Model compile(const Schedule& schedule, const Options& options = {});

}  // namespace cinter::lang
