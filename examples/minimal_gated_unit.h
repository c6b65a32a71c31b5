// A recurrent cell that cinter does not ship, written with `scan`:
//
//   f  = sigmoid(x * Wf + h * Uf)
//   h' = h + f * (tanh(x * Wc + (f * h) * Uc) - h)
//
// The compiler hoists the two input products out of the loop, packs the weights and runs the gates
// on the accumulators, as it does for its own GRU.
#pragma once

#include "example.h"

namespace example {

struct MinimalGatedUnit {
  int64_t width, hidden;
  cinter::Tensor wf = random_matrix(width, hidden), uf = random_matrix(hidden, hidden);
  cinter::Tensor wc = random_matrix(width, hidden), uc = random_matrix(hidden, hidden);

  cinter::Program build() const {
    using cinter::Value;
    using cinter::Values;
    cinter::NetBuilder net("minimal_gated_unit");
    const auto times = [&](const Value& v, const cinter::Tensor& weight) {
      return net.matmul(v, net.constant(weight));
    };
    const auto step = [&](const Values& inputs, const Values& states) {
      const Value &x = inputs[0], &h = states[0];
      const Value f = net.sigmoid(net.add(times(x, wf), times(h, uf)));
      const Value candidate = net.tanh(net.add(times(x, wc), times(net.multiply(f, h), uc)));
      const Value next = net.add(h, net.multiply(f, net.subtract(candidate, h)));
      return cinter::NetBuilder::StepResults{.states = {next}, .outputs = {next}};
    };
    const Value x = net.create_input(cinter::DType::f32, {"rows", width}, "x");
    const Value zeros = net.constant(cinter::Tensor(cinter::DType::f32, {1, hidden}));
    return net.build({{"h", net.scan({x}, {zeros}, step).outputs[0]}});
  }
};

}  // namespace example
