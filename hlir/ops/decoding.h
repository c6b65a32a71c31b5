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

/// The whole op. Without `lengths`, `emissions` is ragged and the result is [rows, 1]. With them,
/// it is [batch, steps, K] and the result is [batch, steps], with zeros past each length. With
/// `labels`, the result is 1 where the path agrees with them and otherwise 0.
Value crf_decoding(const Value& emissions, const Value& transition, const Value& labels,
                   const Value& lengths);

/// Paddle's op, from [batch, steps, K] and [K, K] to tags of [batch, the longest length], with
/// zeros past each length. With `bos_eos_tags`, the last row of `transitions` also holds the start
/// scores, and the row before it the end scores.
BestPath viterbi_decode(const Value& emissions, const Value& transitions, const Value& lengths,
                        bool bos_eos_tags);

}  // namespace cinter::hlir
