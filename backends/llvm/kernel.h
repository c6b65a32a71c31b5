#pragma once

#include "backends/llvm/builder.h"
#include "lang/loops/module.h"

namespace cinter::backends {

struct EmittedKernel {
  /// Takes the frame, the buffers and the sizes.
  llvm::Function* direct;
  /// If the kernel has parallel loops, this replaces it: a `runtime::Task` that finds the same
  /// arguments in an array of words.
  llvm::Function* task;
  bool can_fault;
};

EmittedKernel emit_kernel(Builder& b, const lang::LoopKernel& kernel);

/// Emits the kernels and the `runtime::PlanFunction` and `runtime::RunFunction` that hosts call.
void emit_module(Builder& b, const lang::Module& module, const std::string& prefix, bool profile);

}  // namespace cinter::backends
