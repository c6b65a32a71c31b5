// Handing a stage's contraction to oneDNN as a matrix product.
#pragma once

#include "hlir/lowering/module_builder.h"
#include "runtime/routines/gemm_call.h"

namespace cinter::hlir {

struct GemmPolicy {
  Gemm choice = Gemm::jit;
  /// Asked only when oneDNN is used, because finding out takes some milliseconds.
  const runtime::GemmAbilities& (*abilities)() = nullptr;
  /// Whether the options leave room for it.
  bool may_use_amx = false;
};

/// Who computes a stage.
struct Offload {
  /// Generated code must, where this is not negative. Unset if it never has to.
  std::optional<Index> jit_condition = 0;
  /// Empty if there was no choice.
  std::string reason;
};

/// Adds the calls that compute `stage` through oneDNN, for the sizes at which the policy wants
/// that. Operands that are no plain matrices are copied first, and generated code runs whatever
/// part of the epilogue oneDNN lacks. `number` tells the stages of a module apart.
Offload offload(Stage stage, size_t number, const std::string& label, const GemmPolicy& policy,
                ModuleBuilder& module, const Scheduler& scheduler);

}  // namespace cinter::hlir
