#pragma once

#include <array>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "cinter/lang/function.h"

namespace cinter::lang {

/// Says how a function is computed. Without commands, each buffer gets one plain loop nest.
///
/// A command names a buffer, for the stage that computes it, and loops by their axes. It applies to
/// every stage that shares those loops. A command that could change the result, beyond the rounding
/// of a reduction, throws `ScheduleError` and leaves the schedule as it was.
class Schedule {
 public:
  Schedule(const Function& function, std::vector<Buffer> outputs);
  explicit Schedule(Definitions definitions);
  Schedule(const Schedule& other);
  Schedule& operator=(const Schedule& other);
  ~Schedule();

  /// The loops around a stage, outermost first, and then the axes of its reduction.
  std::vector<Axis> loops(const Buffer& stage) const;

  /// Returns the outer loop and the inner one, of `factor` iterations. The last may be short.
  std::pair<Axis, Axis> split(const Buffer& stage, const Axis& loop, int64_t factor);

  /// Splits two loops and returns them as outer x, outer y, inner x, inner y, in that order.
  std::array<Axis, 4> tile(const Buffer& stage, const Axis& x, const Axis& y, int64_t x_factor,
                           int64_t y_factor);

  /// Joins a loop with the one right inside it.
  Axis fuse(const Buffer& stage, const Axis& outer, const Axis& inner);

  /// Puts these loops in this order, in the places that they hold between them.
  void reorder(const Buffer& stage, const std::vector<Axis>& order);

  /// Shares the iterations among threads. Parallel loops right inside one another are shared as
  /// one, and any further inside get the spare threads.
  void parallel(const Buffer& stage, const Axis& loop);

  /// The loop needs a constant extent.
  void unroll(const Buffer& stage, const Axis& loop);

  /// Runs the innermost loop, or the last axis of a reduction, in vector lanes with a masked tail.
  void vectorize(const Buffer& stage, const Axis& loop);

  /// Makes the two innermost loops a register tile: `tiers` by the vectors that hold `columns`. The
  /// reductions right around or inside the tile keep their accumulators in registers.
  void tensorize(const Buffer& stage, const Axis& tiers, const Axis& columns);

  /// Computes `producer` inside a loop of `consumer`, as much as each iteration reads. All its
  /// readers must be in that loop. Place a stage first, and schedule its own loops after.
  void compute_at(const Buffer& producer, const Buffer& consumer, const Axis& loop);

  /// Computes `producer` wherever it is read, and stores it nowhere.
  void compute_inline(const Buffer& producer);

  /// Makes `stage` read `source` through a copy, which is returned for `compute_at`.
  Buffer cache_read(const Buffer& stage, const Buffer& source);

  /// Computes `stage` in a new buffer, which is returned, and leaves `stage` as a copy of that.
  Buffer cache_write(const Buffer& stage);

  /// Cuts a reduction along `axis` into chunks of `factor`. Returns the buffer of partial results,
  /// whose first loop runs over the chunks and may be parallel.
  Buffer rfactor(const Buffer& stage, const Axis& axis, int64_t factor);

  /// The loops that isl generates, as text.
  std::string str() const;

  const Definitions& definitions() const { return *definitions_; }

 private:
  std::unique_ptr<Definitions> definitions_;
};

}  // namespace cinter::lang
