#include "runtime/routines/selection.h"

#include <algorithm>
#include <array>

namespace cinter::runtime {
namespace {

struct Box {
  float top, left, bottom, right;

  float area() const { return (bottom - top) * (right - left); }
};

/// Intersection over union.
float overlap(const Box& a, const Box& b) {
  const Box both{std::max(a.top, b.top), std::max(a.left, b.left), std::min(a.bottom, b.bottom),
                 std::min(a.right, b.right)};
  if (both.bottom <= both.top || both.right <= both.left) return 0;
  return both.area() / (a.area() + b.area() - both.area());
}

}  // namespace

void cinter_find_true(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  const auto* flags = static_cast<const uint8_t*>(buffers[0]);
  auto* positions = static_cast<int64_t*>(buffers[1]);
  int64_t count = 0;
  for (int64_t n = 0; n < integers[0]; ++n) {
    positions[count] = n;
    count += flags[n] != 0 ? 1 : 0;
  }
  *static_cast<int64_t*>(buffers[2]) = count;
}

void cinter_suppress_boxes(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  using Pick = std::array<int64_t, 3>;
  const int64_t images = integers[0], classes = integers[1], count = integers[2];
  const float largest_overlap = *static_cast<const float*>(buffers[2]);
  const float least_score = *static_cast<const float*>(buffers[3]);
  auto* const picks = static_cast<Pick*>(buffers[4]);
  auto* const heap = static_cast<int64_t*>(buffers[6]);
  Pick* next = picks;
  for (int64_t row = 0; row < images * classes; ++row) {
    const Box* boxes = static_cast<const Box*>(buffers[0]) + row / classes * count;
    const float* scores = static_cast<const float*>(buffers[1]) + row * count;
    const auto is_worse = [&](int64_t a, int64_t b) {
      return scores[a] < scores[b] || (scores[a] == scores[b] && a > b);
    };
    int64_t* end = heap;
    for (int64_t n = 0; n < count; ++n) {
      if (scores[n] > least_score) *end++ = n;
    }
    std::make_heap(heap, end, is_worse);
    for (Pick* const first = next; end != heap && next - first < integers[3];) {
      std::pop_heap(heap, end--, is_worse);
      const auto hides_it = [&](const Pick& pick) {
        return overlap(boxes[pick[2]], boxes[*end]) > largest_overlap;
      };
      if (std::none_of(first, next, hides_it)) *next++ = {row / classes, row % classes, *end};
    }
  }
  *static_cast<int64_t*>(buffers[5]) = next - picks;
}

}  // namespace cinter::runtime
