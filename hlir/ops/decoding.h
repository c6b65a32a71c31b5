// The best path of tags through a linear-chain CRF. On a tie, the lowest tag wins.
#pragma once

#include "hlir/ops/scan.h"

namespace cinter::hlir {

struct BestPath {
  /// For each row, int64.
  Value tags;
  /// For each sequence.
  Value scores;
};

/// `emissions` is [rows, K]. `transitions[i, j]` scores tag j after tag i, and `start` and `end`
/// score a sequence's first and last tag.
BestPath viterbi(const Sequences& sequences, const Value& emissions, const Value& transitions,
                 const Value& start, const Value& end);

/// Paddle's op. `transition` is [K + 2, K]: start scores, end scores, and then the transitions.
Value crf_decoding(const Sequences& sequences, const Value& emissions, const Value& transition);

}  // namespace cinter::hlir
