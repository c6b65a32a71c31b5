#include "hlir/ops/cumulative.h"

#include "hlir/ops/elementwise.h"
#include "hlir/ops/scan.h"
#include "hlir/ops/shape.h"

namespace cinter::hlir {

Value running_total(Combine combine, const Value& x, int64_t axis, Direction direction,
                    bool exclusive) {
  const auto step = [&](const StepInputs& given) {
    const Value total = map(op_of(combine), {given.states[0], given.inputs[0]});
    return StepResults{{total}, {exclusive ? given.states[0] : total}};
  };
  return in_full_precision(x, [&](const Value& wide) {
    const Value rows = move_axis(wide, axis, 0);
    Shape one_row = rows.shape();
    one_row[0] = 1;
    const Value start = full(one_row, identity_of(combine, wide.dtype()));
    const auto totals = scan(Sequences::dense(rows.dim(0), 1), {direction}, {rows}, {start}, step);
    return move_axis(totals.outputs[0], 0, axis);
  });
}

}  // namespace cinter::hlir
