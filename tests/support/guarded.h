// Sanitizers cannot see into generated code, so it runs with its buffers against guard pages.
#pragma once

#include <deque>

#include "frontend/compile/pipeline.h"

namespace cinter::test {

/// The end of every buffer that touches a guard page.
enum class Side { front, back };

/// Inputs and constants are read-only, and all other memory starts as bytes that spell NaN. So a
/// stray access crashes, and a read of what was never written shows in the results.
class GuardedModel {
 public:
  GuardedModel(const frontend::Lowered& lowered, const Options& options);

  /// Nothing if the code's guards refuse the sizes.
  std::optional<Tensors> run(const Tensors& inputs, Side side);

 private:
  int threads_;
  std::shared_ptr<const runtime::Executable> plain_;
  /// For each side.
  std::deque<runtime::TensorCall> invocations_;
};

/// Gives each slot of the workspace guard pages of its own, as an output, and so each buffer in a
/// block. Only a `GuardedModel` can run the result. Without this, blocks grow as they usually do.
void separate_slots(frontend::Lowered& lowered);

}  // namespace cinter::test
