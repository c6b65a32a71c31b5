#include "hlir/ops/slicing.h"

namespace cinter::hlir {
namespace {

Dim checked_block(const Value& x, int64_t block) {
  require_rank(x, 4, "the input");
  if (block < 1) fail<ShapeError>("the block size cannot be {}", block);
  return block;
}

}  // namespace

Value diagonal_number(const Value& x) {
  return iota({x.dim(-2), x.dim(-1)}, [](const Indices& at) { return at[1] - at[0]; });
}

Value triangle(const Value& x, const Operand& diagonal, bool upper) {
  const Value number = diagonal_number(x);
  return select(upper ? number >= diagonal : number <= diagonal, x, 0);
}

Value depth_to_space(const Value& x, int64_t block, bool interleaved) {
  const Dim b = checked_block(x, block);
  const Dim channels = x.dim(1) / (b * b);
  const Value blocks = interleaved
                           ? transpose(reshape(x, {x.dim(0), channels, b, b, x.dim(2), x.dim(3)}),
                                       {0, 1, 4, 2, 5, 3})
                           : transpose(reshape(x, {x.dim(0), b, b, channels, x.dim(2), x.dim(3)}),
                                       {0, 3, 4, 1, 5, 2});
  return reshape(blocks, {x.dim(0), channels, x.dim(2) * b, x.dim(3) * b});
}

Value space_to_depth(const Value& x, int64_t block) {
  const Dim b = checked_block(x, block);
  const Value blocks = reshape(x, {x.dim(0), x.dim(1), x.dim(2) / b, b, x.dim(3) / b, b});
  return reshape(transpose(blocks, {0, 3, 5, 1, 2, 4}),
                 {x.dim(0), x.dim(1) * b * b, x.dim(2) / b, x.dim(3) / b});
}

}  // namespace cinter::hlir
