// Stopping a run from outside. Only a loop of the model can go on for ever, so only those ask.
#pragma once

#include <atomic>
#include <cstdint>

namespace cinter::runtime {

/// Counts calls of `cancel`, so that one between runs has no effect on the next.
using Cancellations = std::atomic<uint64_t>;

/// While it lives, this thread's work is cancelled once either count changes. Scopes nest.
class CancelScope {
 public:
  CancelScope(const Cancellations& of_model, const Cancellations& of_context);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  friend bool is_cancelled();

  uint64_t count() const { return of_model_ + of_context_; }

  const Cancellations &of_model_, &of_context_;
  uint64_t at_start_;
  const CancelScope* outer_;
};

bool is_cancelled();

/// For a language that handles signals itself. `is_cancelled` calls it a few times a second.
void set_interrupt_check(bool (*is_interrupted)());

}  // namespace cinter::runtime
