#include "hlir/ops/decoding.h"

#include "hlir/ops/elementwise.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/shape.h"

namespace cinter::hlir {

BestPath viterbi(const Sequences& sequences, const Value& emissions, const Value& transitions,
                 const Value& start, const Value& end) {
  require_rank(emissions, 2, "the emissions");
  require_float(emissions, "decoding");
  const Dim tags = emissions.dim(1);
  const Value moves = widen(conform(transitions, {tags, tags}, "the transitions"));
  const Value before = zeros({sequences.batch, tags}, moves.dtype());

  const StepResults forward = scan(
      sequences, {Direction::forward}, {widen(emissions)}, {before}, [&](const StepInputs& step) {
        const Value paths = unsqueeze(step.states[0], {2}) + moves;
        const Value best =
            select(equal(step.number, 0), widen(start), reduce(Combine::max, paths, {1}));
        return StepResults{{best + step.inputs[0]}, {arg_extreme(Combine::max, paths, 1)}};
      });
  const Value totals = forward.states[0] + widen(end);

  const Value last = arg_extreme(Combine::max, totals, 1, true);
  const StepResults backward =
      scan(sequences, {Direction::reverse}, forward.outputs, {last}, [](const StepInputs& step) {
        return StepResults{{take_along(step.inputs[0], step.states[0], 1)}, step.states};
      });
  return {pick(backward.outputs[0], 1, 0),
          cast(reduce(Combine::max, totals, {1}), emissions.dtype())};
}

Value crf_decoding(const Sequences& sequences, const Value& emissions, const Value& transition) {
  const Dim tags = emissions.dim(-1);
  const Value all = conform(transition, {tags + 2, tags}, "the transition");
  return viterbi(sequences, emissions, narrow(all, 0, 2, tags), pick(all, 0, 0), pick(all, 0, 1))
      .tags;
}

}  // namespace cinter::hlir
