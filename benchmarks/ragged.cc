// How the time for a row of a ragged batch grows with the number of sequences.
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

constexpr int64_t kLongest = 11;

std::vector<int64_t> draw_offsets(int64_t sequences) {
  std::mt19937 engine(1);
  std::uniform_int_distribution<int64_t> length(1, kLongest);
  std::vector<int64_t> offsets = {0};
  while (std::ssize(offsets) <= sequences) offsets.push_back(offsets.back() + length(engine));
  return offsets;
}

/// With few units, the order of the rows and their way through the caches cost the most.
Call ragged_gru(int64_t hidden, const std::vector<int64_t>& offsets, int threads) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", 3 * hidden}, "x");
  const Value y = net.gru(x, net.constant(random_tensor({hidden, 3 * hidden}, hidden)));
  return runs_of(net.build({{"y", y}}), {.threads = threads},
                 random_tensor({offsets.back(), 3 * hidden}).set_offsets(offsets));
}

[[maybe_unused]] const bool kAdded = [] {
  for (const int64_t hidden : {8, 64}) {
    for (const int64_t sequences : {64, 1024, 32768}) {
      const std::vector<int64_t> offsets = draw_offsets(sequences);
      const std::string name =
          "ragged/gru_h" + std::to_string(hidden) + "/" + std::to_string(sequences);
      add(name, 1, 0, [=] { return ragged_gru(hidden, offsets, 1); }, offsets.back());
    }
  }
  return true;
}();

}  // namespace
}  // namespace cinter::bench
