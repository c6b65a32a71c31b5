// What generated code asks for in the middle of a run. It uses only the C library.
#include <cstring>

#include "runtime/call/abi.h"
#include "runtime/tensor/memory.h"

namespace cinter::runtime {
namespace {

void stop(Frame* frame, const char* reason) {
  frame->failure = reason;
  frame->fault = 1;
}

}  // namespace

const char* const kCancelled = "the run was cancelled";

void cinter_grow(Frame* frame, Block* block, int64_t bytes, int64_t keeps) {
  // Half as much again, so that a state which grows by a row at a time is copied only a few times.
  const int64_t capacity = std::max(bytes, block->capacity + block->capacity / 2);
  std::byte* data = try_allocate(capacity);
  if (data == nullptr) return stop(frame, "out of memory for a tensor whose size data decides");
  if (keeps != 0 && block->capacity > 0) std::memcpy(data, block->data, block->capacity);
  std::free(block->data);
  *block = {data, capacity};
}

void cinter_reserve_output(Frame* frame, int64_t output, int64_t bytes) {
  if (!frame->host.reserve_output(frame, output, bytes))
    stop(frame, "out of memory for an output whose size data decides");
}

void cinter_poll(Frame* frame) {
  if (frame->host.is_cancelled(frame)) stop(frame, kCancelled);
}

void cinter_fault(Frame* frame, int64_t check, int64_t value) {
  int64_t none = 0;
  if (std::atomic_ref(frame->fault).compare_exchange_strong(none, check + 1))
    frame->fault_value = value;
}

void cinter_tick(Frame* frame, int64_t step) {
  const int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
  if (step >= 0) frame->profile[step] += now - frame->last_tick;
  frame->last_tick = now;
}

}  // namespace cinter::runtime
