// Waiting for another thread: a short spin, and then sleep. It uses only the C library.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

namespace cinter::runtime {

/// How long a thread spins before it sleeps. It bridges the serial kernels of a run and the
/// caller's work between two runs, and is a few times what waking a thread takes.
constexpr int64_t kSpinNanoseconds = 150'000;

int64_t nanoseconds_on(clockid_t clock);

/// A counter that threads can wait on. All zeros is a valid one.
class alignas(64) Signal {
 public:
  /// Returns the new count. Whoever waits for it needs a `wake` afterwards.
  uint32_t add(uint32_t amount) { return count_.fetch_add(amount) + amount; }
  void wake() {
    if (sleepers_.load() > 0) wake_sleepers();
  }

  /// Returns once the count has reached `goal`. Both may wrap.
  void await(uint32_t goal);

 private:
  void wake_sleepers();
  void sleep(uint32_t count);

  std::atomic<uint32_t> count_, sleepers_;
  /// When, and on which CPU, the sleepers were last woken.
  std::atomic<int64_t> woken_at_;
  std::atomic<int> woken_on_;
};

/// How long this thread has slept on signals, up to the moments at which they woke it.
int64_t nanoseconds_asleep();

}  // namespace cinter::runtime
