// A kernel before its loops are generated: a list of stages, each with the loops around it.
#pragma once

#include "lang/expr/expr.h"

namespace cinter::lang {

enum class LoopKind {
  serial,
  parallel,
  unrolled,
  /// The tiers of a register tile: unrolled, with one pass over a reduction serving them all.
  tiers,
  vector,
};

/// A symbol that stands for a value in the rest of an iteration.
struct Let {
  Index symbol, value;
};

struct Loop {
  Axis axis;
  /// What schedule commands call this loop. Stages that were defined over the same axis get loops
  /// of their own, which keep that axis as their handle.
  Index handle = axis;
  LoopKind kind = LoopKind::serial;
  /// A scan's time loop, or a part of it. Its iterations reuse storage.
  bool is_time = false;
  /// isl knows nothing of these, so no dependence may rest on them.
  std::vector<Let> lets = {};
  /// A symbol that is 1 in the iteration at which a thread enters the loop, and 0 in its others.
  /// Only for a loop with `lets`.
  std::optional<Index> enters = std::nullopt;

  bool in_tile() const { return kind >= LoopKind::tiers; }
};

struct Store {
  Buffer buffer;
  std::vector<Index> indices;
  Expr value;

  Index address() const { return address_of(buffer, indices); }
};

/// One statement. Neighbouring stages share loops as far as their loops have the same axes.
///
/// Stages that write one buffer do so in their order, and other stages read what the last left.
struct Stage {
  /// Outermost first. An extent may depend on the loops outside it, and on data.
  std::vector<Loop> loops;
  /// All values are computed before any is stored.
  std::vector<Store> stores;
  /// An iteration runs only where none of these is negative.
  std::vector<Index> guards = {};
  /// Iterations that write the same element run in the lexicographic order of this. When it is
  /// empty, no two do.
  std::vector<Index> order = {};
  /// Combine each value with the element that is there, instead of replacing it.
  std::optional<Combine> combine = std::nullopt;
  /// Put the last axis of each innermost reduction in the vector lanes.
  bool vector_reductions = false;
  /// Elements to bring into the cache. They are not read, and may lie outside their buffers. One
  /// that mentions the axis of a reduction is asked for in each step of that.
  std::vector<Load> prefetches = {};

  const std::string& name() const { return stores.front().buffer.name(); }
  bool writes(const Buffer& buffer) const;
  /// The axes of its loops.
  std::vector<Index> point() const {
    return transformed(loops, [](const Loop& x) -> Index { return x.axis; });
  }
  /// The depth of the loop with this axis.
  std::optional<size_t> depth_of(const Index& axis) const;
  /// Everything that the stage evaluates: values, subscripts, extents and guards.
  std::vector<Expr> expressions() const;
  void substitute(Substitution& substitution);
};

std::vector<Loop> loops_over(std::span<const Axis> axes);
std::vector<Index> as_indices(std::span<const Axis> axes);
/// One new axis for each dim, named i, j, and so on.
std::vector<Axis> axes_over(const Shape& shape);

/// A load, with the axes of the reductions around it.
struct Read {
  Load load;
  std::vector<Axis> around;
};
std::vector<Read> reads_of(const Stage& stage);
bool reads(const Stage& stage, const Buffer& buffer);

/// How many outer loops `stages[first]` to `stages[last]` all share.
size_t shared_loops(std::span<const Stage> stages, size_t first, size_t last);

/// Whether it is a scalar op that `is_costly`.
bool is_function(const Expr& expr);

/// Whether it shifts fields out of packed weights.
bool unpacks(const Expr& expr);

/// How many elements of a stage's widest type fit a vector, counting none as narrower than f32.
int lanes_of(const Stage& stage, int vector_bytes);

/// Stages, and the buffers among theirs that nothing outside can see.
struct Nest {
  std::vector<Stage> stages;
  /// These live for one iteration of the loops that all their users share.
  std::vector<Buffer> locals = {};
};

}  // namespace cinter::lang
