#include "runtime/call/cancellation.h"

#include <utility>

#include "runtime/threads/signal.h"

namespace cinter::runtime {
namespace {

thread_local const CancelScope* innermost = nullptr;
std::atomic<bool (*)()> interrupt_check = nullptr;

bool is_time_to_check() {
  constexpr int64_t kNanosecondsApart = 100'000'000;
  thread_local int64_t last = 0;
  const int64_t period = nanoseconds_on(CLOCK_MONOTONIC_COARSE) / kNanosecondsApart;
  return std::exchange(last, period) != period;
}

}  // namespace

CancelScope::CancelScope(const Cancellations& of_model, const Cancellations& of_context)
    : of_model_(of_model),
      of_context_(of_context),
      at_start_(count()),
      outer_(std::exchange(innermost, this)) {}
CancelScope::~CancelScope() { innermost = outer_; }

bool is_cancelled() {
  for (const CancelScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->count() != scope->at_start_) return true;
  }
  const auto is_interrupted = interrupt_check.load();
  return is_interrupted != nullptr && is_time_to_check() && is_interrupted();
}

void set_interrupt_check(bool (*is_interrupted)()) { interrupt_check = is_interrupted; }

}  // namespace cinter::runtime
