#include "hlir/ops/decoding.h"

#include "hlir/ops/indexing.h"
#include "hlir/ops/reduction.h"

namespace cinter::hlir {
namespace {

/// A `Packing` of tensors that are [batch, steps, ...].
class BatchMajor {
 public:
  BatchMajor(const Value& emissions, const Value& lengths)
      : packing_(emissions.dim(1), emissions.dim(0),
                 lengths.rank() == 2 ? squeeze(lengths, {1}) : lengths) {}

  const Sequences& sequences() const { return packing_.sequences(); }
  Value pack(const Value& padded) const { return packing_.pack(move_axis(padded, 0, 1)); }
  Value unpack(const Value& rows) const { return move_axis(packing_.unpack(rows), 0, 1); }

 private:
  Packing packing_;
};

/// Labels have the shape of the tags, but may end in a dim of 1.
Value labels_as(const Value& labels, const Shape& shape) {
  if (!is_integer(labels.dtype())) fail<ShapeError>("the labels must be integers, not {}", labels);
  const Value plain = labels.rank() > std::ssize(shape) ? squeeze(labels, {-1}) : labels;
  return cast(conform(plain, shape, "the labels"), DType::i64);
}

Value agreement(const Value& tags, const Value& labels) {
  return cast(equal(tags, labels), DType::i64);
}

}  // namespace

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

Value crf_decoding(const Value& emissions, const Value& transition, const Value& labels,
                   const Value& lengths) {
  require_rank(emissions, lengths ? 3 : 2, "the emissions");
  if (!lengths) {
    const Value tags = crf_decoding(Sequences::of(emissions), emissions, transition);
    return unsqueeze(labels ? agreement(tags, labels_as(labels, tags.shape())) : tags, {1});
  }
  const BatchMajor batch(emissions, lengths);
  const Value tags = crf_decoding(batch.sequences(), batch.pack(emissions), transition);
  if (!labels) return batch.unpack(tags);
  return batch.unpack(
      agreement(tags, batch.pack(labels_as(labels, {emissions.dim(0), emissions.dim(1)}))));
}

BestPath viterbi_decode(const Value& emissions, const Value& transitions, const Value& lengths,
                        bool bos_eos_tags) {
  require_rank(emissions, 3, "the emissions");
  const Dim tags = emissions.dim(2);
  if (bos_eos_tags && !decide_at_most(2, tags))
    fail<ShapeError>("{} has no room for a start tag and an end tag", emissions);
  const Value moves = conform(transitions, {tags, tags}, "the transitions");
  const auto row = [&](int64_t from_end) {
    return bos_eos_tags ? pick(moves, 0, tags - from_end) : zeros({tags}, moves.dtype());
  };
  const BatchMajor batch(emissions, lengths);
  const BestPath best = viterbi(batch.sequences(), batch.pack(emissions), moves, row(1), row(2));
  const Value longest = maximum(reduce(Combine::max, batch.sequences().lengths(), {0}), 0);
  const Value steps = make(Range{lang::variable("longest", emissions.dim(1) + 1)}, {longest});
  Trace::current().levels().back().effects.push_back(steps);  // A computed size may follow from it.
  return {take(batch.unpack(best.tags), steps, 1), best.scores};
}

}  // namespace cinter::hlir
