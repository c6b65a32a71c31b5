#pragma once

#include "cinter/lang/schedule.h"
#include "lang/expr/stage.h"

namespace cinter::lang {

/// What a `Function` collects and a `Schedule` rewrites.
struct Definitions {
  std::string name;
  Nest nest;
  std::vector<Buffer> inputs = {};
  std::vector<Buffer> outputs = {};
  /// The locals that `compute_at` put in place of buffers, which commands go on naming.
  std::vector<std::pair<Buffer, Buffer>> windows = {};
  std::vector<Guard> guards = {};
  /// The stages as the function defined them, before any command.
  std::vector<Stage> plain = {};

  /// The last stage that writes `buffer`. Throws `ScheduleError` if none does.
  size_t stage_of(const Buffer& buffer) const;
  /// The depth of the loop that commands call `handle`. Throws `ScheduleError` if there is none.
  size_t depth_of(size_t stage, const Index& handle) const;
};

/// Gives `stage` new axes for its loops from `depth` on, so that it shares them with no other.
void unshare_loops(Stage& stage, size_t depth);

/// The stage that stores `value` at each point of `axes`, in loops of its own.
Stage pointwise_stage(const Buffer& buffer, const std::vector<Axis>& axes, const Expr& value);

/// The storage for a scan's value at the last `window` steps. Its first dim is time.
Buffer step_buffer(const BufferNode& one_step, const Index& steps, int64_t window);

/// The reduction whose loops a schedule can move: all of the stage's one value.
const Reduction* whole_reduction(const Stage& stage);

template <class... Args>
[[noreturn]] void refuse(const Buffer& stage, fmt::format_string<Args...> reason, Args&&... args) {
  fail<ScheduleError>("schedule of \"{}\": {}", stage.name(),
                      fmt::format(reason, std::forward<Args>(args)...));
}

/// An axis that a reduction runs over inside a loop or another reduction with that axis, where
/// nothing could tell the two apart.
std::optional<Axis> axis_inside_itself(const Stage& stage);

}  // namespace cinter::lang
