#include "runtime/threads/team_trial.h"

#include <algorithm>

namespace cinter::runtime {
namespace {

using namespace std::chrono_literals;

/// A longer run has kernels that are large enough to gain on any machine.
constexpr auto kLongRun = 4ms;
/// The runs between two trials, for each run's time that the last one has lost.
constexpr double kPatience = 1000;
constexpr int64_t kFewestRuns = 200;

}  // namespace

void TeamTrial::finish(Duration time) {
  if (!goes_alone() && time > kLongRun && !prefers_alone_) {
    *this = {};
    return;
  }
  if (left_ <= 2 * kRuns) {
    Duration& shortest = left_ <= kRuns ? other_ : usual_;
    shortest = std::min(shortest, time);
  }
  if (--left_ > 0) return;
  const bool switches = other_ < usual_;
  const auto ratio = static_cast<double>(std::max(usual_, other_).count()) /
                     static_cast<double>(std::max<int64_t>(std::min(usual_, other_).count(), 1));
  // A change of mind may be a busy moment's doing, and is soon put to the test.
  left_ = kFewestRuns +
          (switches ? 0 : static_cast<int64_t>(kPatience * kRuns * (std::min(ratio, 16.0) - 1)));
  prefers_alone_ = prefers_alone_ != switches;
  usual_ = other_ = Duration::max();
}

}  // namespace cinter::runtime
