// The contract between generated code and its host.
#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/threads/signal.h"

namespace cinter::runtime {

class SharedState;

/// What generated code takes from a tensor that a run is given.
enum class InputPart {
  values,
  /// Offsets, as int64. Dense tensors count as one sequence.
  offsets,
  /// No buffer. Each element, plus one, is an open size, so that -1 can be among them.
  sizes,
};

/// Memory for buffers whose sizes a run finds on its way, and for the states of loops.
struct Block {
  std::byte* data;
  int64_t capacity;
};

struct Frame;

/// What a run asks of whoever started it. Nothing may be thrown through generated code.
struct Host {
  /// Points an output whose size the run has found at that many bytes, or returns false.
  bool (*reserve_output)(Frame* frame, int64_t output, int64_t bytes);
  bool (*is_cancelled)(Frame* frame);
  void* self;
};

/// Everything that one call sees. Generated code reads the fields by their offsets.
struct Frame {
  const void* const* inputs;
  void* const* outputs;
  const void* const* constants;
  std::byte* workspace;
  /// The open sizes.
  const int64_t* sizes;
  /// The dims of all outputs, end to end. `PlanFunction` writes their upper bounds, or 0 where
  /// there is none, and `RunFunction` corrects those that data decides.
  int64_t* output_dims;
  int64_t threads;
  /// Nanoseconds per step, in code compiled for profiling.
  int64_t* profile;
  int64_t last_tick;
  /// 0, or one more than the number of the first check that failed, and the value that failed it.
  int64_t fault;
  int64_t fault_value;
  /// Why a routine could not do its work. It also sets `fault`.
  const char* failure;
  /// What routines keep between runs, for all threads that run this executable.
  SharedState* shared;
  Block* blocks;
  /// For random operators. It is not negative.
  int64_t seed;
  Host host;
};

/// Returns the bytes of workspace that a run needs, or `-1 - i` if guard `i` refuses the sizes.
using PlanFunction = int64_t (*)(Frame*);
using RunFunction = void (*)(Frame*);

/// The `Frame::failure` of a run that was cancelled.
extern const char* const kCancelled;

constexpr int64_t kMaxThreads = 256;

/// A parallel loop inside another divides its team of threads. Deeper ones run serially.
constexpr int kTeamLevels = 2;

/// It counts arrivals.
using Barrier = Signal;

/// One thread's share of a kernel. The team at level `l` whose first thread is `t` waits at
/// `barriers[t * kTeamLevels + l]`.
using Task = void (*)(const void* arguments, int64_t thread, int64_t threads, Barrier* barriers);

/// What generated code calls. It refers to these by name, so it holds no host address.
extern "C" {

/// Runs `task` on up to `threads` threads. It tells each how many were granted. They all treat
/// denormals as the caller does.
void cinter_parallel(Task task, const void* arguments, int64_t threads);

void cinter_barrier(Barrier* barrier, int64_t rank, int64_t threads);

/// Records a failed check, unless one has failed before.
void cinter_fault(Frame* frame, int64_t check, int64_t value);

/// Adds the time since the last tick to the profile of `step`. A negative step starts the clock.
void cinter_tick(Frame* frame, int64_t step);

/// Makes a block hold at least `bytes`, with its contents if it `keeps` them. These three set the
/// frame's fault if the run cannot go on.
void cinter_grow(Frame* frame, Block* block, int64_t bytes, int64_t keeps);
void cinter_reserve_output(Frame* frame, int64_t output, int64_t bytes);
void cinter_poll(Frame* frame);

/// Routines that a module calls between its kernels take their buffers and their integers.
using Routine = void (*)(Frame* frame, void* const* buffers, const int64_t* integers);

/// Buffers: keys, positions. Integers: rows, length, the keys' dtype, whether descending, and how
/// many of a row's first positions are read. Those get the stable order, with NaN as the largest.
void cinter_argsort(Frame* frame, void* const* buffers, const int64_t* integers);

/// The same order for the rows of a matrix, by the first column in which two differ.
/// Buffers: keys, positions. Integers: rows, columns, the keys' dtype.
void cinter_order_rows(Frame* frame, void* const* buffers, const int64_t* integers);
}

}  // namespace cinter::runtime
