#include "hlir/passes/simplify.h"

#include "hlir/reference/interpreter.h"
#include "lang/index/tabulate.h"

namespace cinter::hlir {

std::optional<Index> closed_form(const Value& x) {
  if (const auto* iota = as<Iota>(x)) return iota->map.indices[0];
  if (const auto* view = as<Reindex>(x); view != nullptr) {
    const Value& source = operand(x, 0);
    if (const auto inner = closed_form(source)) {
      return IndexMap(source.shape(), [&](const Indices&) { return Indices{*inner}; })
          .apply(view->map.indices)[0];
    }
  }
  const auto shape = constant_shape(x.shape());
  if (!is_constant(x) || !shape || element_count(x) == 0 || mentions_open_size(x.node()->op))
    return std::nullopt;
  const Tensor tensor = Interpreter().evaluate({x})[0].cast(DType::i64);
  const auto values = tensor.values<int64_t>();
  const Indices at = coordinates(x.shape());
  lang::Grid grid;
  Index guess = values[0];
  int64_t stride = tensor.size();
  for (size_t d = 0; d < at.size(); ++d) {
    stride /= (*shape)[d];
    grid.add_axis(at[d], (*shape)[d]);
    if (at[d] != 0) guess = guess + at[d] * (values[stride] - values[0]);
  }
  return std::ranges::equal(grid.tabulate(guess), values) ? std::optional(guess) : std::nullopt;
}

}  // namespace cinter::hlir
