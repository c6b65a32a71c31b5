// Producer-consumer fusion: which values get memory, and which are computed where they are read.
#pragma once

#include <unordered_set>

#include "hlir/graph/graph.h"

namespace cinter::hlir {

inline bool is_joint(const Value& x) { return as<Concat>(x) != nullptr && as<Concat>(x)->is_joint; }

/// Where one element of a node reads each of its operands.
struct OperandReads {
  std::vector<Indices> at;
  /// The axes that the element is reduced over.
  std::vector<lang::Axis> reduced;
};

/// For the primitives that compute one element at a time. A gather needs its `lookups`.
OperandReads operand_reads(const Node& node, const Indices& at, const Indices& lookups);

/// Adds to `stored`, which holds the graph's outputs, every value that needs a buffer.
///
/// A value is fused into its readers if, between them, they compute no more elements than it has.
/// So chains, slices and epilogues fuse, while what is broadcast or reused is computed once.
std::unordered_set<Value> choose_stored(const std::vector<NodePtr>& nodes,
                                        std::unordered_set<Value> stored);

/// The same for the step of a scan, which computes `results`. They come in order, and without the
/// parameters.
Values stored_in_step(const Values& results);

}  // namespace cinter::hlir
