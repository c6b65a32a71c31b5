// A whole program for a back end: kernels, the order of their calls, and where each buffer lives.
#pragma once

#include "cinter/tensor.h"
#include "lang/loops/loop_ir.h"

namespace cinter::lang {

/// What an open size is taken to be, where a choice must be made at compile time.
constexpr double kTypicalSize = 64;

/// The computed size that stands for `Frame::seed`.
inline Index run_seed() { return symbol(symbol_id(SymbolKind::computed_size, 0), "<seed>"); }

/// Whether the room for a tensor of this shape is known only in the middle of a run.
inline bool is_computed_shape(const Shape& shape) {
  return std::ranges::any_of(shape, [](const Dim& dim) { return is_computed(room_for(dim)); });
}

struct Place {
  enum class Kind { input, output, constant, workspace, block };
  Kind kind;
  /// Which input, output, constant, slot of the workspace or block.
  size_t number;
};

/// Makes room in a block, or in an output of computed size.
struct Reserve {
  Place place;
  Index bytes;
  /// Whether what it holds must stay.
  bool keeps;
};

struct CallKernel {
  size_t kernel;
  /// The most threads that the work is worth.
  Index threads;
  /// The bytes to add to the pointer of each buffer. See `Parameters::origins`.
  std::vector<int64_t> offsets;
};

/// Calls a `runtime::Routine`.
struct CallRoutine {
  std::string symbol;
};

/// Gives an open size the value of the one int64 in the call's buffer.
struct DefineSize {
  Index size;
};

/// Gives these the values of the call's integers, all at once.
struct SetSizes {
  std::vector<Index> sizes;
};

/// Fails the run if a tensor would be over the size limit. The integers are its dims and the
/// bytes of an element.
struct RequireFit {
  std::string complaint;
};

/// The call's two blocks trade their memory.
struct SwapBlocks {};

/// Brackets the calls of a body. A branch runs up to `otherwise` if its one integer is positive,
/// and else from there. A loop starts if its integer is positive, and repeats while its end's is.
/// The buffers of an end are those that must last until there.
enum class Control { branch, otherwise, loop, end };

struct Call {
  std::variant<CallKernel, CallRoutine, DefineSize, SetSizes, RequireFit, SwapBlocks, Control> what;
  std::vector<Place> buffers;
  std::vector<Index> integers;
  /// The call is skipped where this is negative.
  Index condition;
  /// What it computes, and why it is done this way, for people.
  std::string label;
  std::string reason = {};
  /// These come first, whatever the condition.
  std::vector<Reserve> reserves = {};
};

struct Module {
  /// The open sizes, in the order of `Frame::sizes`.
  std::vector<Index> sizes;
  std::vector<Guard> guards;
  std::vector<Shape> output_shapes;
  std::vector<Tensor> constants;
  /// For each slot of the workspace, the byte counts of the buffers that take turns in it.
  std::vector<std::vector<Index>> slots;
  size_t blocks = 0;
  std::vector<LoopKernel> kernels;
  std::vector<Call> calls;
};

}  // namespace cinter::lang
