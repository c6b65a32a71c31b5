// What the random graphs and the random schedules share: their seeds, and how their code runs.
#pragma once

#include "tests/support/guarded.h"
#include "tests/support/support.h"

namespace cinter::test {

/// $CINTER_RANDOM_CASES and $CINTER_RANDOM_SEED, the number of the first case, make a longer run or
/// repeat one case. `check` says whether its case counts. A crash prints the seed.
void for_each_case(int64_t usual_count, const std::function<bool(uint64_t seed)>& check);

/// Whether `run` dies of a signal. It runs in a child process, on one thread.
bool crashes(const std::function<void()>& run);

struct Configuration {
  Options options;
  /// Small kernels get every thread too.
  bool forces_threads;
  bool separates_slots;
  /// Small tensors then get what large ones do: chains, bands and blocks.
  bool has_tiny_caches;
  /// If set, each stage gets any of the plans that the tuner would time.
  std::optional<uint64_t> plan_seed;

  static Configuration draw(uint64_t seed);
  frontend::Lowered lower(const frontend::Source& source) const;
  GuardedModel compile(frontend::Lowered lowered) const;
  std::string str() const;
};

}  // namespace cinter::test
