#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "runtime/threads/team_trial.h"

namespace cinter::runtime {

/// Keeps short runs that come far apart, as a live stream's frames do, on their caller's thread.
/// The others have gone to sleep by then, and waking them takes longer than such a run. Runs that
/// come close together go the way that a trial finds faster.
class Pacing {
 public:
  using Clock = std::chrono::steady_clock;

  /// Whether a run of `code` on these sizes should start now without other threads.
  bool starts_alone(const void* code, std::span<const int64_t> sizes, Clock::time_point now);
  void finish(Clock::time_point now);

 private:
  /// A hash. A clash would cost only speed.
  uint64_t work_ = 0;
  /// The shortest run of that work, since the others may have waited for a thread to wake.
  Clock::duration shortest_ = Clock::duration::max();
  Clock::time_point start_, end_;
  TeamTrial trial_;
  bool follows_pause_ = false;
};

}  // namespace cinter::runtime
