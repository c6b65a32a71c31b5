// The threads behind `cinter_parallel`. Exported libraries hold this too, so it uses only the C
// library.
#include <pthread.h>
#include <sched.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <span>
#include <utility>

#include "runtime/call/abi.h"
#include "runtime/threads/crowding.h"
#include "runtime/threads/denormals.h"

/// glibc's part of `thread_local`. It also keeps our library loaded until the function has run.
// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, const void* ours);

namespace cinter::runtime {
namespace {

struct Job {
  /// Null tells a worker to end.
  Task task;
  const void* arguments;
  int64_t threads;
  Barrier* barriers;
  unsigned denormals;
  int callers_cpu;
};

/// Moves this thread to another CPU, without binding it. Linux wakes a thread beside its waker if
/// the other cores look busy, and never parts two that sleep by turns.
void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

/// Compares the time that this thread has run with the time that it wanted to.
class CoreWatch {
 public:
  bool finds_crowding() {
    const int64_t wanted = awake() - awake_;
    if (wanted < Crowding::kWindow) return false;
    const int64_t got = running() - running_;
    awake_ += wanted;
    running_ += got;
    return Crowding::is_crowded(wanted, got);
  }

 private:
  static int64_t awake() { return nanoseconds_on(CLOCK_MONOTONIC) - nanoseconds_asleep(); }
  static int64_t running() { return nanoseconds_on(CLOCK_THREAD_CPUTIME_ID); }

  int64_t awake_ = awake(), running_ = running();
};

/// The workers of one calling thread. They inherit its affinity, and end with it.
class Team {
 public:
  ~Team() {
    for (Worker& worker : std::span(workers_).first(hired_)) {
      worker.give({});
      pthread_join(worker.thread, nullptr);
    }
  }

  /// A signal handler may call `exit` in the middle of a job, which the workers then never finish.
  bool is_at_work() const { return is_at_work_; }

  int64_t allowed(int64_t threads) {
    return crowding_.limits(threads)
               ? std::min(threads, crowding_.limit(nanoseconds_on(CLOCK_MONOTONIC)))
               : threads;
  }

  /// How many of `threads` there are to be had, the caller among them.
  int64_t muster(int64_t threads) {
    threads = allowed(threads);
    for (; hired_ < threads - 1; ++hired_) {
      Worker& worker = *new (&workers_[hired_]) Worker{.team = this, .rank = hired_ + 1};
      if (pthread_create(&worker.thread, nullptr, work, &worker) != 0) return hired_ + 1;
    }
    return threads;
  }

  void run(const Job& job) {
    is_at_work_ = true;
    for (Worker& worker : std::span(workers_).first(job.threads - 1)) worker.give(job);
    job.task(job.arguments, 0, job.threads, job.barriers);
    finished_.await(given_ += job.threads - 1);
    is_at_work_ = false;
    if (is_crowded_.load(std::memory_order_relaxed) && is_crowded_.exchange(false))
      crowding_.note(job.threads, nanoseconds_on(CLOCK_MONOTONIC));
  }

 private:
  struct Worker {
    /// Counts its jobs.
    Signal jobs;
    Job job;
    Team* team;
    int64_t rank;
    pthread_t thread;

    void give(const Job& next) {
      job = next;
      jobs.add(1);
      jobs.wake();
    }
  };

  static void* work(void* self) {
    Worker& worker = *static_cast<Worker*>(self);
    Team& team = *worker.team;
    pthread_setname_np(pthread_self(), "cinter");
    CoreWatch watch;
    for (uint32_t number = 1;; ++number) {
      worker.jobs.await(number);
      const Job job = worker.job;
      if (job.task == nullptr) return nullptr;
      if (sched_getcpu() == job.callers_cpu) leave_cpu(job.callers_cpu);
      set_denormal_mode(job.denormals);
      job.task(job.arguments, worker.rank, job.threads, job.barriers);
      team.finished_.add(1);
      team.finished_.wake();
      if (watch.finds_crowding()) team.is_crowded_ = true;
    }
  }

  Signal finished_;
  std::array<Worker, kMaxThreads - 1> workers_;
  int64_t hired_ = 0;
  uint32_t given_ = 0;
  bool is_at_work_ = false;
  Crowding crowding_;
  std::atomic<bool> is_crowded_ = false;
};

constinit thread_local Team* own_team = nullptr;

/// A forked child has none of the workers, and hires its own.
const int kForkHandler = pthread_atfork(nullptr, nullptr, [] {
  if (own_team != nullptr) new (own_team) Team();
});

/// Null without memory.
Team* find_team() {
  if (own_team != nullptr) return own_team;
  void* memory = std::aligned_alloc(alignof(Team), sizeof(Team));
  if (memory == nullptr) return nullptr;
  const auto dismiss = [](void* team) {
    if (std::exchange(own_team, nullptr)->is_at_work()) return;
    static_cast<Team*>(team)->~Team();
    std::free(team);
  };
  __cxa_thread_atexit_impl(dismiss, memory, &kForkHandler);
  return own_team = new (memory) Team();
}

}  // namespace

bool is_held_below(int64_t threads) {
  return own_team != nullptr && own_team->allowed(threads) < threads;
}

void cinter_parallel(Task task, const void* arguments, int64_t threads) {
  Team* team = threads > 1 ? find_team() : nullptr;
  threads = team != nullptr ? team->muster(std::min(threads, kMaxThreads)) : 1;
  if (threads == 1) return task(arguments, 0, 1, nullptr);
  // Raw storage, because clearing every barrier would cost more than a small kernel.
  alignas(Barrier) std::array<std::byte, sizeof(Barrier) * kMaxThreads * kTeamLevels> storage;
  auto* barriers = reinterpret_cast<Barrier*>(storage.data());
  std::uninitialized_value_construct_n(barriers, threads * kTeamLevels);
  team->run({task, arguments, threads, barriers, denormal_mode(), sched_getcpu()});
}

void cinter_barrier(Barrier* barrier, int64_t rank, int64_t threads) {
  // A team's arrivals add up to one round whatever its size, so the last one releases the others
  // with the same write. A second write would send the cache line around once more.
  constexpr uint32_t kRound = 2 * kMaxThreads;
  const uint32_t count = barrier->add(rank == 0 ? kRound - (threads - 1) : 1);
  count % kRound == 0 ? barrier->wake() : barrier->await((count / kRound + 1) * kRound);
}

}  // namespace cinter::runtime
