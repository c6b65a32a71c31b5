#pragma once

#include <chrono>
#include <cstdint>

namespace cinter::runtime {

/// Finds out whether short runs are any faster on several threads. No plan can know that: it
/// depends on how far apart the cores are, which may change while a process runs. So now and then
/// a few runs go the other way, seldom enough to cost about a thousandth of the time.
class TeamTrial {
 public:
  using Duration = std::chrono::steady_clock::duration;

  /// For the next run, whose time `finish` is then given.
  bool goes_alone() const { return prefers_alone_ != (left_ <= kRuns); }
  void finish(Duration time);

 private:
  /// Each way is timed so often in a row, since the first runs find their data in other caches.
  static constexpr int64_t kRuns = 4;

  bool prefers_alone_ = false;
  /// The runs until the next verdict, of which the last go the other way.
  int64_t left_ = 8 * kRuns;
  /// The shortest of the runs just before those, and of those.
  Duration usual_ = Duration::max(), other_ = Duration::max();
};

}  // namespace cinter::runtime
