#include "runtime/threads/pacing.h"

#include "runtime/support.h"
#include "runtime/threads/signal.h"

namespace cinter::runtime {
namespace {

using namespace std::chrono_literals;

/// After this, the team has gone to sleep.
constexpr auto kLongPause = std::chrono::nanoseconds(kSpinNanoseconds);
/// Waking it costs about what it would save such a run. From the `paced` benchmarks.
constexpr auto kShortRun = 200us;

}  // namespace

bool Pacing::starts_alone(const void* code, std::span<const int64_t> sizes, Clock::time_point now) {
  auto work = reinterpret_cast<uint64_t>(code);
  for (const int64_t size : sizes) work = hash_combine(work, static_cast<uint64_t>(size));
  if (work != work_) {
    shortest_ = Clock::duration::max();
    trial_ = {};
  }
  work_ = work;
  start_ = now;
  follows_pause_ = now - end_ > kLongPause;
  return follows_pause_ ? shortest_ < kShortRun : trial_.goes_alone();
}

void Pacing::finish(Clock::time_point now) {
  shortest_ = std::min(shortest_, now - start_);
  if (!follows_pause_) trial_.finish(now - start_);
  end_ = now;
}

}  // namespace cinter::runtime
