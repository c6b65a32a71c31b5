// One call into generated code, for the JIT and for exported libraries alike. C programs link it,
// so it uses only the C library, and returns what went wrong.
#pragma once

#include <sys/random.h>

#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <optional>

#include "runtime/call/abi.h"
#include "runtime/tensor/memory.h"
#include "runtime/threads/denormals.h"

namespace cinter::runtime {

constexpr const char* kNoMemory = "out of memory";

using Bytes = std::span<const char>;

inline bool overlap(Bytes a, Bytes b) {
  const auto start = [](Bytes x) { return reinterpret_cast<uintptr_t>(x.data()); };
  return std::max(start(a), start(b)) < std::min(start(a) + a.size(), start(b) + b.size());
}

/// Writes a check's message, with the value that failed it in place of the last "{}".
inline void write_fault(std::span<char> text, const char* check, int64_t value) {
  const char* gap = nullptr;
  for (const char* at = check; (at = std::strstr(at, "{}")) != nullptr; ++at) gap = at;
  gap == nullptr ? std::snprintf(text.data(), text.size(), "%s", check)
                 : std::snprintf(text.data(), text.size(), "%.*s%" PRId64 "%s",
                                 static_cast<int>(gap - check), check, value, gap + 2);
}

/// For `Frame::seed`: the same for the same arguments, or without a seed, a new one each time.
inline int64_t seed_of_run(std::optional<uint64_t> seed, uint64_t run) {
  uint64_t bits = seed.value_or(0) + run * 0x9e3779b97f4a7c15;
  if (!seed && getrandom(&bits, sizeof bits, 0) < 0) bits = run;
  return static_cast<int64_t>(bits & INT64_MAX);
}

/// It keeps the workspace and the blocks from run to run, and serves one thread at a time.
class Invocation {
 public:
  /// The blocks start empty, and must outlive it.
  Invocation(PlanFunction plan, RunFunction run, bool flushes_denormals, std::span<Block> blocks)
      : plan_(plan), run_(run), flushes_denormals_(flushes_denormals), blocks_(blocks) {}
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation() {
    std::free(frame.workspace);
    for (const Block& block : blocks_) std::free(block.data);
  }

  /// The caller fills in all but the workspace, the blocks and the faults.
  Frame frame{};

  /// Finds the outputs' dims for the frame's sizes, or returns the guard that refuses them.
  std::optional<int64_t> plan() {
    needed_ = plan_(&frame);
    return needed_ < 0 ? std::optional(-1 - needed_) : std::nullopt;
  }

  /// Whether there is a workspace for the last plan. Once it is large enough, this is free.
  bool reserve() {
    if (needed_ <= capacity_) return true;
    std::free(frame.workspace);
    frame.workspace = try_allocate(needed_);
    capacity_ = frame.workspace != nullptr ? needed_ : 0;
    return frame.workspace != nullptr;
  }

  /// Returns the check that failed, if one did.
  std::optional<int64_t> run() {
    frame.fault = 0;
    frame.failure = nullptr;
    frame.blocks = blocks_.data();
    const DenormalScope denormals(flushes_denormals_ ? kFlushDenormals : denormal_mode());
    run_(&frame);
    return frame.fault != 0 ? std::optional(frame.fault - 1) : std::nullopt;
  }

  int64_t needed_bytes() const { return needed_; }
  int64_t workspace_bytes() const {
    int64_t bytes = capacity_;
    for (const Block& block : blocks_) bytes += block.capacity;
    return bytes;
  }

 private:
  PlanFunction plan_;
  RunFunction run_;
  bool flushes_denormals_;
  std::span<Block> blocks_;
  int64_t needed_ = 0;
  int64_t capacity_ = 0;
};

}  // namespace cinter::runtime
