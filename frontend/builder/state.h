#pragma once

#include "cinter/net_builder.h"
#include "hlir/ops/ops.h"

namespace cinter {

using namespace hlir;

struct NetBuilder::State {
  std::string name;
  hlir::Trace trace;
  uint64_t unseeded_draws = 0;
  /// In a pass, that of the model's node which is being replaced.
  std::string node_name = {};
  /// For `build` without outputs: the results of the calls outside any body, and the names.
  Values results = {};
  std::vector<std::pair<std::string, Value>> names = {};
  int open_calls = 0;

  /// For 0, a seed that this builder has not used.
  uint64_t seed_for(int64_t seed) { return seed != 0 ? seed : hash_combine(1, ++unseeded_draws); }
  void run_as(const char* op, const std::function<void()>& function);
};

template <class Function>
auto NetBuilder::call(Function function, const char* op) {
  decltype(function()) result;
  state_->run_as(op, [&] { result = function(); });
  if (state_->open_calls > 0) return result;
  if constexpr (std::is_same_v<decltype(result), StepResults>) {
    append(state_->results, result.states);
    append(state_->results, result.outputs);
  } else {
    append(state_->results, Values{result});
  }
  return result;
}

}  // namespace cinter
