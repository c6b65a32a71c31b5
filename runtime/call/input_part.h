#pragma once

namespace cinter::runtime {

/// What generated code takes from a tensor that a run is given.
enum class InputPart {
  values,
  /// Offsets, as int64. Dense tensors count as one sequence.
  offsets,
  /// No buffer. Each element, plus one, is an open size, so that -1 can be among them.
  sizes,
};

}  // namespace cinter::runtime
