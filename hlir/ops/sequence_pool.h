// One row for each sequence of a ragged tensor, in time that is linear in its rows.
#pragma once

#include "hlir/ops/scan.h"

namespace cinter::hlir {

/// `sqrt` is the sum over the root of the length.
enum class SequencePool { average, sum, sqrt, max, first, last };
/// From Paddle's name, such as "AVERAGE".
SequencePool sequence_pool_named(const std::string& name);

/// From [rows, ...] to [sequences, ...]. An empty sequence gives `pad_value`.
Value sequence_pool(const Value& x, SequencePool type, double pad_value = 0);

/// For each element of the `max` pool, the first row of x that holds it, as int32. An empty
/// sequence gives -1.
Value sequence_max_index(const Value& x);

}  // namespace cinter::hlir
