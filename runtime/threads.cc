#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <thread>

#include "runtime/abi.h"

namespace cinter::runtime {
namespace {

/// libgomp's pool does not survive a fork: a parallel region in the child would hang.
std::atomic<bool> in_forked_child = false;
[[maybe_unused]] const int kForkHandler =
    pthread_atfork(nullptr, nullptr, [] { in_forked_child = true; });

/// Some tens of microseconds. A longer wait means that a teammate has lost its core.
constexpr int kSpinsBeforeYielding = 1000;

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

int64_t usable_threads(int64_t threads) {
  return in_forked_child ? 1 : std::clamp<int64_t>(threads, 1, kMaxThreads);
}

void cinter_parallel(Task task, const void* arguments, int64_t threads) {
  threads = usable_threads(threads);
  if (threads == 1) return task(arguments, 0, 1, nullptr);
  // Raw storage, because clearing every barrier would cost more than a small kernel.
  alignas(Barrier) std::array<std::byte, sizeof(Barrier) * kMaxThreads * kTeamLevels> storage;
  auto* barriers = reinterpret_cast<Barrier*>(storage.data());
  std::uninitialized_value_construct_n(barriers, threads * kTeamLevels);
#pragma omp parallel num_threads(threads)
  task(arguments, omp_get_thread_num(), omp_get_num_threads(), barriers);
}

void cinter_barrier(Barrier* barrier, int64_t threads) {
  const int32_t round = barrier->round.load(std::memory_order_relaxed);
  if (barrier->arrived.fetch_add(1, std::memory_order_acq_rel) + 1 == threads) {
    barrier->arrived.store(0, std::memory_order_relaxed);
    barrier->round.fetch_add(1, std::memory_order_release);
    return;
  }
  for (int spins = 0; barrier->round.load(std::memory_order_acquire) == round;) {
    if (spins < kSpinsBeforeYielding) {
      ++spins;
      relax();
    } else {
      std::this_thread::yield();
    }
  }
}

void cinter_fault(Frame* frame, int64_t check, int64_t value) {
  int64_t none = 0;
  if (std::atomic_ref(frame->fault).compare_exchange_strong(none, check + 1)) {
    frame->fault_value = value;
  }
}

void cinter_tick(Frame* frame, int64_t step) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
  if (step >= 0) frame->profile[step] += now - frame->last_tick;
  frame->last_tick = now;
}

}  // namespace cinter::runtime
