// Runs the cell of minimal_gated_unit.h on a ragged batch, and checks it.
#include "minimal_gated_unit.h"

using example::times;
using example::Vector;

int main() {
  const example::MinimalGatedUnit cell{.width = 40, .hidden = 50};
  cinter::Tensor x = example::random_matrix(20, cell.width);
  x.set_offsets({0, 6, 20});
  const cinter::Tensor states = cinter::compile(cell.build()).run({{"x", x}}).at("h");

  std::vector<Vector> expected;
  Vector h;
  for (int64_t row = 0; row < 20; ++row) {
    if (row == 0 || row == 6) h.assign(cell.hidden, 0);
    const Vector in = example::row_of(x, row), gate_sum = times(h, cell.uf);
    Vector f = times(in, cell.wf), gated = h;
    for (int64_t j = 0; j < cell.hidden; ++j)
      gated[j] *= f[j] = example::logistic(f[j] + gate_sum[j]);
    const Vector from_input = times(in, cell.wc), from_state = times(gated, cell.uc);
    for (int64_t j = 0; j < cell.hidden; ++j)
      h[j] += f[j] * (std::tanh(from_input[j] + from_state[j]) - h[j]);
    expected.push_back(h);
  }
  return example::report_error(states, expected);
}
