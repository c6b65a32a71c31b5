// Recurrences over batches of sequences.
#pragma once

#include "hlir/graph/rewrite.h"
#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Which rows of a tensor belong to which sequence.
struct Sequences {
  /// All have `steps` rows, and row `t * batch + b` is step `t` of sequence `b`.
  static Sequences dense(const Dim& steps, const Dim& batch) {
    return {{}, steps, batch, steps * batch};
  }
  /// Sequence `b` is rows `offsets[b]` to `offsets[b + 1]`. None is longer than `longest`.
  static Sequences ragged(const Value& offsets, const Dim& rows, const Dim& longest) {
    return {offsets, longest, offsets.dim(0) - 1, rows};
  }
  static Sequences ragged(const Value& offsets, const Dim& rows) {
    return ragged(offsets, rows, rows);
  }
  /// By the offsets of the inputs that `x` has its rows from.
  static Sequences of(const Value& x) { return of(Values{x}); }
  /// The same for values whose rows are scanned together.
  static Sequences of(const Values& all);

  /// For ragged sequences: an int64 for each.
  Value starts() const;
  Value lengths() const;

  Value offsets;
  Dim steps, batch, rows;
};

/// What a step is given. The inputs and states have a row for each sequence that is running.
struct StepInputs {
  /// An int64 scalar that counts the steps from 0, in either direction.
  Value number;
  Values inputs, states;
};

/// What a step returns, or a whole scan: the final states, and the outputs of all steps by row.
struct StepResults {
  Values states, outputs;
};

/// Calls `step` once, to trace it. It may use values from outside, but must not mix sequences.
/// With several directions, dim 1 of every input, state and output has an entry for each.
StepResults scan(const Sequences& sequences, const std::vector<Direction>& directions,
                 const Values& inputs, const Values& initial_states,
                 const std::function<StepResults(const StepInputs&)>& step);

/// Builds the node from a traced step. What depends on no parameter moves out of the body, and
/// becomes the invariants. Those, the body and the counts in `how` are filled in here.
Values close_scan(Scan how, ScanOperands given, const Values& results);

/// What the step returns, rebuilt by `rule` with the invariants read from outside again, and with
/// `replacements`. `close_scan` makes a scan of it.
Values open_step(const Scan& scan, const ScanOperands& given, const Rule& rule,
                 std::unordered_map<Value, Value> replacements = {});

/// A padded batch, [steps, batch, ...], as rows without the padding.
class Packing {
 public:
  /// `lengths` may be absent. A run fails if one is negative or above `steps`.
  Packing(const Dim& steps, const Dim& batch, const Value& lengths);

  const Sequences& sequences() const { return sequences_; }
  Value pack(const Value& padded) const;
  /// The padding is zeros.
  Value unpack(const Value& rows) const;

 private:
  Sequences sequences_;
  /// For each packed row, its row in the padded batch.
  Value source_;
};

/// Expands the named ops that depend on a `source`, and leaves the rest for the pattern passes.
Values expand_dependents(const Values& values, const std::function<bool(const NodePtr&)>& source);

/// The running sums or products along `axis`. Each includes its own element, unless `exclusive`.
Value running_total(Combine combine, const Value& x, int64_t axis, Direction direction,
                    bool exclusive = false);

}  // namespace cinter::hlir
