// A whole program for a back end: kernels, the order of their calls, and where each buffer lives.
#pragma once

#include "cinter/tensor.h"
#include "lang/loops/loop_ir.h"

namespace cinter::lang {

/// What an open size is taken to be, where a choice must be made at compile time.
constexpr double kTypicalSize = 64;

struct Place {
  enum class Kind { input, output, constant, workspace };
  Kind kind;
  /// Which input, output, constant or slot of the workspace.
  size_t number;
};

struct CallKernel {
  size_t kernel;
  /// The most threads that the work is worth.
  Index threads;
};

/// Calls a `runtime::Routine`.
struct CallRoutine {
  std::string symbol;
};

/// Gives an open size the value of the one int64 in the call's buffer.
struct DefineSize {
  Index size;
};

struct Call {
  std::variant<CallKernel, CallRoutine, DefineSize> what;
  std::vector<Place> buffers;
  std::vector<Index> integers;
  /// The call is skipped where this is negative.
  Index condition;
  /// What it computes, and why it is done this way, for people.
  std::string label;
  std::string reason = {};
};

struct Module {
  /// The open sizes, in the order of `Frame::sizes`.
  std::vector<Index> sizes;
  std::vector<Guard> guards;
  std::vector<Shape> output_shapes;
  std::vector<Tensor> constants;
  /// For each slot of the workspace, the byte counts of the buffers that take turns in it.
  std::vector<std::vector<Index>> slots;
  std::vector<LoopKernel> kernels;
  std::vector<Call> calls;
};

}  // namespace cinter::lang
