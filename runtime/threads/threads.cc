#include <omp.h>
#include <pthread.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <memory>
#include <thread>

#include "runtime/call/abi.h"
#include "runtime/threads/denormals.h"

#ifndef __has_feature
#define __has_feature(name) 0
#endif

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

#if defined(__SANITIZE_THREAD__) || __has_feature(thread_sanitizer)
/// The sanitizer cannot see how libgomp orders its threads, and would report races.
void run_team(Task task, const void* arguments, int64_t threads, Barrier* barriers) {
  std::array<std::jthread, kMaxThreads> others;
  for (int64_t n = 1; n < threads; ++n)
    others[n] = std::jthread(task, arguments, n, threads, barriers);
  task(arguments, 0, threads, barriers);
}
#else
void run_team(Task task, const void* arguments, int64_t threads, Barrier* barriers) {
  const unsigned mode = denormal_mode();
  const DenormalScope plain(0);  // A thread that OpenMP starts now inherits its mode for good.
#pragma omp parallel num_threads(threads)
  {
    const DenormalScope shared(mode);
    task(arguments, omp_get_thread_num(), omp_get_num_threads(), barriers);
  }
}
#endif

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
  run_team(task, arguments, threads, barriers);
}

void cinter_barrier(Barrier* barrier, int64_t rank, int64_t threads) {
  // A team's arrivals add up to one round whatever its size, so the last one releases the others
  // with the same write. A second write would send the cache line around once more.
  constexpr uint32_t kRound = 2 * kMaxThreads;
  const auto own = static_cast<uint32_t>(rank == 0 ? kRound - (threads - 1) : 1);
  const uint32_t before = barrier->arrivals.fetch_add(own, std::memory_order_acq_rel);
  int spins = 0;
  for (uint32_t now = before + own; now / kRound == before / kRound;
       now = barrier->arrivals.load(std::memory_order_acquire)) {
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
  if (std::atomic_ref(frame->fault).compare_exchange_strong(none, check + 1))
    frame->fault_value = value;
}

void cinter_tick(Frame* frame, int64_t step) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
  if (step >= 0) frame->profile[step] += now - frame->last_tick;
  frame->last_tick = now;
}

}  // namespace cinter::runtime
