// A stream whose state has decayed in silence, with and without `Options::flush_denormals`.
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

constexpr int64_t kHidden = 128;

/// One frame of a GRU without biases, from a state of about `size`.
Call silent_frame(float size, bool flushes) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {1, 3 * kHidden}, "x");
  const Value h = net.create_input(DType::f32, {1, kHidden}, "h");
  const Value y = net.gru(x, net.constant(random_tensor({kHidden, 3 * kHidden}, kHidden)), {}, h);
  Tensor state = random_tensor({1, kHidden});
  for (float& value : state.values<float>()) value *= size;
  return runs_of(net.build({{"y", y}}), {.threads = 1, .flush_denormals = flushes},
                 {{"x", Tensor(DType::f32, {1, 3 * kHidden})}, {"h", state}});
}

[[maybe_unused]] const bool kAdded = [] {
  add("denormals/gru_h128/live", 1, 0, [] { return silent_frame(1, false); });
  add("denormals/gru_h128/decayed", 1, 0, [] { return silent_frame(1e-40F, false); });
  add("denormals/gru_h128/flushed", 1, 0, [] { return silent_frame(1e-40F, true); });
  return true;
}();

}  // namespace
}  // namespace cinter::bench
