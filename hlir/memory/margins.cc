#include "hlir/memory/margins.h"

#include <cstring>

#include "hlir/memory/layouts.h"

namespace cinter::hlir {

std::optional<Indices> padding_of(const Value& x) {
  const auto* op = as<Scatter>(x);
  if (op == nullptr || op->combine || x.node()->operands.size() > 2 ||
      operand(x, 1).rank() != x.rank() || operand(x, 1).shape() == x.shape() ||
      !uniform_value(operand(x, 0))) {
    return std::nullopt;
  }
  const Indices at = coordinates(op->map.domain);
  const Indices starts = op->map.apply(Indices(at.size()));
  for (size_t d = 0; d < at.size(); ++d) {
    if (op->map.indices[d] != starts[d] + at[d]) return std::nullopt;
  }
  return starts;
}

RoutineCall fill_margins(const Value& x, const Buffer& buffer) {
  const Indices starts = padding_of(x).value();
  const Shape& box = operand(x, 1).shape();
  std::vector<int> dims = order_in_memory(buffer);
  while (box[dims.back()] == x.dim(dims.back())) dims.pop_back();
  int64_t bits = 0;
  std::memcpy(&bits, as<Constant>(behind_views(operand(x, 0)))->tensor.data(), size_of(x.dtype()));
  lang::Call call{lang::CallRoutine{"cinter_fill_margins"}};
  call.integers = {size_of(x.dtype()), bits, std::ssize(dims)};
  for (const int d : dims) {
    append(call.integers,
           Indices{buffer.node()->strides[d], x.dim(d), starts[d], starts[d] + box[d]});
  }
  return {std::move(call), {buffer}};
}

}  // namespace cinter::hlir
