#include "runtime/routines/margins.h"

#include <algorithm>
#include <cstring>

#include "runtime/tensor/memory.h"

namespace cinter::runtime {
namespace {

template <class Word>
void fill_around(Word* data, Word value, const int64_t* dims, int64_t count) {
  const int64_t stride = dims[0], length = dims[1], begin = dims[2], end = dims[3];
  const auto fill = [&](int64_t from, int64_t to) {
    if (from >= to) return;
    if (value == 0) {
      std::memset(data + from * stride, 0, (to - from) * stride * sizeof(Word));
    } else {
      std::fill(data + from * stride, data + to * stride, value);
    }
  };
  if (stride == 0) return;
  fill(0, begin);
  for (int64_t n = begin; count > 1 && n < end; ++n)
    fill_around(data + n * stride, value, dims + 4, count - 1);
  fill(end, length);
}

}  // namespace

void cinter_fill_margins(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  with_word(integers[0], [&]<class Word>(Word) {
    fill_around(static_cast<Word*>(buffers[0]), static_cast<Word>(integers[1]), integers + 3,
                integers[2]);
  });
}

}  // namespace cinter::runtime
