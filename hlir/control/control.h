// Branches and loops. Their results and states may be tensors, lists or optionals.
#pragma once

#include "hlir/control/lists.h"

namespace cinter::hlir {

/// Values that must have one type differ in rank.
class RanksDiffer : public UnsupportedError {
 public:
  using UnsupportedError::UnsupportedError;
};

/// What to do about a branch whose operators refuse their operands.
enum class Refusals { thrown, left_to_the_run };

/// What one of two functions returns, by a condition of one element. A run computes only that one,
/// and decides the dims in which they differ.
Values branch(const Value& condition, const std::function<Values()>& then,
              const std::function<Values()>& otherwise, Refusals refusals);

/// The same for a model file, whose branch is picked now if sizes or switches decide it, or if the
/// two differ in rank.
Values file_branch(const Value& condition, const std::function<Values()>& then,
                   const std::function<Values()>& otherwise);

/// A loop's states, and whether it goes on with them. An absent condition is true.
struct Iteration {
  Value condition;
  Values states;
};
using LoopBody = std::function<Iteration(const Dim& counter, const Values& states)>;

/// Applies `body` while the condition holds, and at most `most` times. Returns the last states,
/// whose dims may change from one iteration to the next.
///
/// `body` is called a few times, each with more known: which states stay or only count, how often
/// the loop runs, and which dims change. A counted loop over states of fixed shapes becomes a scan.
Values loop(const Iteration& first, const std::optional<Dim>& most, const LoopBody& body);

/// The same for a model file, whose first iteration may change ranks, as when a sum starts as 0.
Values file_loop(const Iteration& first, const std::optional<Dim>& most, const LoopBody& body);

}  // namespace cinter::hlir
