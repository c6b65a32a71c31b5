// Paddle's GRU ops over ragged rows, as named ops.
//
// A recurrent weight is declared [D, 3D], but holds a [D, 2D] block for the update and reset gates
// and then a [D, D] block for the candidate. Biases are [1, 3D] or [3D].
#pragma once

#include "cinter/attributes.h"
#include "hlir/ops/elementwise.h"

namespace cinter::hlir {

/// Operands: the projected input [T, 3D], its offsets, the recurrent weight, an optional bias, and
/// an optional initial state [N, D].
struct Gru {
  enum Slot { kInput, kOffsets, kWeightH, kBias, kInitial };
  GruOptions options;

  static std::string name() { return "gru"; }
  Value expand(const Values& operands) const;
};

/// A `Gru` whose input, [T, M] or [T, 1, M], is first multiplied by one more operand, [M, 3D].
struct FusionGru {
  static constexpr size_t kWeightX = Gru::kInitial + 1;
  GruOptions options;

  static std::string name() { return "fusion_gru"; }
  Value expand(const Values& operands) const;
};

/// Stacked bidirectional layers, each of which yields [forward | reverse].
///
/// Operands: the input and its offsets. Then, for each layer's forward and then its reverse
/// direction, the operands in `Slot`, of which the last two are optional.
struct MultiGru {
  enum Slot { kWeightX, kWeightH, kBias, kInitial, kSlots };
  static constexpr size_t kFirstWeight = 2;
  /// `is_reverse` has no meaning here.
  std::vector<GruOptions> layers;

  static std::string name() { return "multi_gru"; }
  Value expand(const Values& operands) const;
};

/// These take the offsets from the inputs that `x` has its rows from.
Value gru(const Value& x, const Value& weight, const Value& bias, const Value& initial,
          const GruOptions& options);
Value fusion_gru(const Value& x, const Value& weight_x, const Value& weight_h, const Value& bias,
                 const Value& initial, const GruOptions& options);
Value multi_gru(const Value& x, const Values& weight_x, const Values& weight_h, const Values& bias,
                bool origin_mode);

}  // namespace cinter::hlir
