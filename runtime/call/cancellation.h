// Stopping a run from outside. Only a loop of the model can go on for ever, so only those ask.
#pragma once

#include <atomic>
#include <cstdint>

namespace cinter::runtime {

/// Counts calls of `cancel`, so that one between runs has no effect on the next.
using Cancellations = std::atomic<uint64_t>;

/// While it lives, this thread's work is cancelled once the count changes. Scopes nest.
class CancelScope {
 public:
  explicit CancelScope(const Cancellations& count);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  friend bool is_cancelled();

  const Cancellations& count_;
  uint64_t at_start_;
  const CancelScope* outer_;
};

bool is_cancelled();

/// For a language that handles signals itself. `is_cancelled` calls it a few times a second.
void set_interrupt_check(bool (*is_interrupted)());

}  // namespace cinter::runtime
