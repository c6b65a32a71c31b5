#include "runtime/routines/sequences.h"

#include <algorithm>
#include <array>

namespace cinter::runtime {
namespace {

using Step = std::array<int64_t, kStepFields>;

/// A longer block would push the prefetched rows out of L2 before their turn.
constexpr int64_t kMaxLead = 2048;

/// A counting sort of the sequences in the block from `first`. Returns the number of its steps.
int64_t order_block(const int64_t* offsets, int64_t first, int64_t sequences, int64_t* order,
                    Step* steps) {
  const int64_t end = std::min(first + kSequencesPerBlock, sequences);
  const int64_t rows = offsets[end] - offsets[first];
  const auto length_of = [&](int64_t n) { return offsets[n + 1] - offsets[n]; };
  int64_t longest = 0;
  for (int64_t n = first; n < end; ++n) longest = std::max(longest, length_of(n));
  std::fill_n(steps, longest, Step{first, 0, 0, end < sequences && rows <= kMaxLead ? rows : 0});
  // At first `kRunning` counts the sequences that end with a step, and `kPosition` is the next
  // place for one of them.
  for (int64_t n = first; n < end; ++n) {
    if (length_of(n) > 0) ++steps[length_of(n) - 1][kRunning];
  }
  int64_t longer = 0;
  for (int64_t t = longest; t-- > 0;) {
    steps[t][kPosition] = longer;
    longer = steps[t][kRunning] += longer;
  }
  for (int64_t n = first; n < end; ++n) {
    int64_t& place = length_of(n) > 0 ? steps[length_of(n) - 1][kPosition] : longer;
    order[first + place++] = n;
  }
  for (int64_t t = 0; t < longest; ++t) steps[t][kPosition] = t;
  return longest;
}

}  // namespace

void cinter_order_sequences(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  auto* steps = static_cast<Step*>(buffers[2]);
  int64_t count = 0;
  for (int64_t first = 0; first < integers[0]; first += kSequencesPerBlock) {
    if (count % 2 != 0) steps[count++] = {};
    count += order_block(static_cast<const int64_t*>(buffers[0]), first, integers[0],
                         static_cast<int64_t*>(buffers[1]), steps + count);
  }
  *static_cast<int64_t*>(buffers[3]) = count;
}

}  // namespace cinter::runtime
