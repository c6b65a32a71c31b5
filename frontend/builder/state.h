#pragma once

#include "cinter/net_builder.h"
#include "hlir/ops/ops.h"

namespace cinter {

using namespace hlir;

struct NetBuilder::State {
  std::string name;
  hlir::Trace trace;
  uint64_t unseeded_draws = 0;

  /// For 0, a seed that this builder has not used.
  uint64_t seed_for(int64_t seed) { return seed != 0 ? seed : hash_combine(1, ++unseeded_draws); }
  void run_as(const char* op, const std::function<void()>& function);
};

template <class Function>
auto NetBuilder::call(Function function, const char* op) {
  decltype(function()) result;
  state_->run_as(op, [&] { result = function(); });
  return result;
}

}  // namespace cinter
