#pragma once

#include "hlir/scheduling/scheduler.h"
#include "lang/loops/structure.h"

namespace cinter::hlir {

struct PlannedModule {
  lang::Module module;
  /// For each call.
  std::vector<std::vector<Decision>> decisions;
};

/// Collects calls. Equal kernels are generated once.
class ModuleBuilder {
 public:
  explicit ModuleBuilder(const runtime::Target& target) : vector_bytes_(target.vector_bytes()) {}

  /// Returns the call, which runs unconditionally unless the caller says otherwise. By default it
  /// has as many threads as the work keeps busy.
  lang::Call& add_kernel(std::string label, Work work, const std::optional<Index>& threads = {});
  lang::Call& add_call(lang::Call call, std::vector<Buffer> buffers,
                       std::vector<Decision> decisions = {});

  /// Tells the tasks of all bodies apart.
  size_t number_task() { return tasks_++; }

  /// Leaves the sizes and the guards to the caller.
  PlannedModule finish(std::vector<Shape> output_shapes) &&;

  Places places;

 private:
  int vector_bytes_;
  size_t tasks_ = 0;
  PlannedModule result_;
  lang::Structures structures_;
  std::map<int64_t, size_t> kernel_numbers_;
  std::vector<std::vector<Buffer>> arguments_;
};

}  // namespace cinter::hlir
