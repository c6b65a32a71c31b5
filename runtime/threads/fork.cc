#include "runtime/threads/fork.h"

#include <pthread.h>

#include <atomic>
#include <thread>
#include <utility>

namespace cinter::runtime {
namespace {

/// A fork holds it, so that no thread starts to guard while it waits for the others.
std::mutex entrance;
std::atomic<int> guarding_threads = 0;
thread_local int depth = 0;

void start_guarding() {
  const std::lock_guard lock(entrance);
  ++guarding_threads;
}

void before_fork() {
  entrance.lock();
  while (guarding_threads > (depth > 0 ? 1 : 0))
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void after_fork() { entrance.unlock(); }

[[maybe_unused]] const int kHandlers = pthread_atfork(before_fork, after_fork, after_fork);

}  // namespace

ForkGuard::ForkGuard() {
  if (depth++ == 0) start_guarding();
}

ForkGuard::~ForkGuard() {
  if (--depth == 0) --guarding_threads;
}

ForkPause::ForkPause() : depth_(std::exchange(depth, 0)) {
  if (depth_ > 0) --guarding_threads;
}

ForkPause::~ForkPause() {
  if ((depth = depth_) > 0) start_guarding();
}

}  // namespace cinter::runtime
