#include "runtime/threads/signal.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>

namespace cinter::runtime {
namespace {

/// Most waits end within these, and so never read the clock.
constexpr int kSpinsForEachReading = 64;

constinit thread_local int64_t time_asleep = 0;
/// Whether it was last woken from its own core. Spinning there only keeps the other from working.
constinit thread_local bool shares_core = false;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

int64_t nanoseconds_on(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

int64_t nanoseconds_asleep() { return time_asleep; }

void Signal::await(uint32_t goal) {
  int64_t deadline = 0;
  for (int spins = 1;; ++spins) {
    const uint32_t count = count_.load(std::memory_order_acquire);
    if (static_cast<int32_t>(count - goal) >= 0) return;
    relax();
    if (spins % kSpinsForEachReading != 0) continue;
    const int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
    if (deadline == 0) deadline = now + kSpinNanoseconds;
    if (shares_core || now > deadline) sleep(count);
  }
}

void Signal::sleep(uint32_t count) {
  const int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
  ++sleepers_;
  syscall(SYS_futex, &count_, FUTEX_WAIT_PRIVATE, count, nullptr);
  --sleepers_;
  const int64_t woken = woken_at_.load(std::memory_order_relaxed);
  shares_core = woken >= start && woken_on_.load(std::memory_order_relaxed) == sched_getcpu();
  time_asleep += (woken >= start ? woken : nanoseconds_on(CLOCK_MONOTONIC)) - start;
}

void Signal::wake_sleepers() {
  woken_at_.store(nanoseconds_on(CLOCK_MONOTONIC), std::memory_order_relaxed);
  woken_on_.store(sched_getcpu(), std::memory_order_relaxed);
  syscall(SYS_futex, &count_, FUTEX_WAKE_PRIVATE, INT_MAX);
}

}  // namespace cinter::runtime
