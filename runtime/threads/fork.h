// A child of `fork` has only the thread that forked, so a lock that another thread held would stay
// locked for ever. A fork therefore waits until no other thread can hold one.
#pragma once

#include <mutex>

namespace cinter::runtime {

/// While it lives, a fork on another thread waits. It belongs around code that takes locks that are
/// not ours: LLVM's, oneDNN's, and those of static variables. Guards nest. Never call a user's code
/// under one, since that may wait for the thread that forks.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();
};

/// Lifts this thread's guards while it lives, so that it may wait for a thread that forks.
class ForkPause {
 public:
  ForkPause();
  ForkPause(const ForkPause&) = delete;
  ForkPause& operator=(const ForkPause&) = delete;
  ~ForkPause();

 private:
  int depth_;
};

/// Locks a mutex of ours, so that a child never finds it locked.
class Lock {
 public:
  explicit Lock(std::mutex& mutex) : lock_(mutex) {}

 private:
  ForkGuard guard_;
  std::lock_guard<std::mutex> lock_;
};

}  // namespace cinter::runtime
