#pragma once

#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Runs of tokens, all of one length, each with the column that counts it.
using Ngrams = std::map<Ints, int64_t>;

/// Adds to each row of the float32 `counts` how often each n-gram occurs in that row of `tokens`.
/// An n-gram's tokens are evenly spaced, with up to `most_skipped` others between two.
Value count_ngrams(const Value& counts, const Value& tokens, const Ngrams& ngrams,
                   int64_t most_skipped);

}  // namespace cinter::hlir
