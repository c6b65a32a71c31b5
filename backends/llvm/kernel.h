#pragma once

#include "backends/llvm/builder.h"
#include "lang/loops/module.h"

namespace cinter::backends {

/// A kernel takes the frame, the buffers and the sizes. One with parallel loops then takes the last
/// three arguments of a `runtime::Task`.
llvm::FunctionType* kernel_type(Builder& b, const lang::LoopKernel& kernel);
void emit_kernel(Builder& b, const lang::LoopKernel& kernel);

/// Emits the `runtime::PlanFunction` and the `runtime::RunFunction` that hosts call. They know the
/// kernels by name.
void emit_entries(Builder& b, const lang::Module& module, const std::string& prefix, bool profile);

}  // namespace cinter::backends
