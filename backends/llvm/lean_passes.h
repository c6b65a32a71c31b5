#pragma once

#include <llvm/IR/LegacyPassManager.h>
#include <llvm/Pass.h>

#include <set>
#include <string_view>

namespace cinter::backends {

/// LLVM's code generator, without the passes that took more than half of its time and made no
/// kernel faster. Our addresses and our order of instructions are already as they should be. One
/// that a later LLVM renames just runs again.
class LeanPasses : public llvm::legacy::PassManager {
 public:
  void add(llvm::Pass* pass) override {
    static const std::set<std::string_view> kSkipped = {
        // They reorder or reassociate.
        "Loop Strength Reduction", "Canonicalize Freeze Instructions in Loops",
        "Machine Instruction Scheduler", "Post RA top-down list latency scheduler",
        "Machine InstCombiner", "Machine code sinking", "PostRA Machine Sink",
        "X86 Domain Reassignment Pass",
        // They improve branchy scalar code.
        "Constant Hoisting", "Early Tail Duplication", "Tail Duplication", "Early If-Conversion",
        "X86 cmov Conversion", "X86 LEA Optimize", "X86 Optimize Call Frame",
        "X86 Avoid Store Forwarding Blocks", "Shrink Wrapping analysis", "Stack Slot Coloring",
        "Merge disjoint stack slots", "Machine Late Instructions Cleanup Pass",
        "Machine Loop Invariant Code Motion",
        // They look for what we never emit, after analyses of their own.
        "Merge contiguous icmps into a memcmp", "Expand memcmp() to load/stores",
        "Partially inline calls to library functions", "TLS Variable Hoist",
        "Local Dynamic TLS Access Clean-up", "X86 Partial Reduction", "Tile Register Pre-configure",
        "X86 Load Value Injection (LVI) Load Hardening"};
    if (kSkipped.contains(std::string_view(pass->getPassName()))) {
      delete pass;  // NOLINT(cppcoreguidelines-owning-memory)
    } else {
      PassManager::add(pass);
    }
  }
};

}  // namespace cinter::backends
