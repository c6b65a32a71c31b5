// Mapping primitives over a new leading dim, of rows that never mix.
#pragma once

#include "hlir/graph/graph.h"

namespace cinter::hlir {

class Batcher {
 public:
  /// In index maps, `counter` stands for the row.
  explicit Batcher(Dim rows, std::optional<Dim> counter = std::nullopt)
      : rows_(std::move(rows)), counter_(std::move(counter)) {}

  /// `all` holds what `row` is in each row.
  void bind(const Value& row, const Value& all) { batched_[row] = all; }
  /// Whether it differs between the rows. It must be bound, or behind what `batched` was given.
  bool varies(const Value& x) const { return batched_.contains(x); }

  /// What the values are in each row. Throws `UnsupportedError` if a branch, a loop, a routine or a
  /// size would differ between the rows.
  Values batched(const Values& values);

  Shape with_rows(Shape shape) const;

 private:
  void visit(const NodePtr& node);
  Values batch_scan(Scan scan, const Values& operands) const;
  /// With the dim of rows, whether it differs between them or not.
  Value spread(const Value& x) const;
  IndexMap with_rows(const IndexMap& map, bool target_has_rows) const;

  Dim rows_;
  std::optional<Dim> counter_;
  std::unordered_map<Value, Value> batched_;
};

/// Traces `function` once, over the arguments without their dim 0, which they share. Each primitive
/// then gets that dim, so row `b` of a result is the function of row `b` of the arguments.
Values for_each_row(const Values& arguments, const std::function<Values(const Values&)>& function);

/// Values that mention the size `counter`, with a new dim 0 along which it runs up to `count`.
Values for_each_count(const Values& values, const Dim& counter, const Dim& count);

}  // namespace cinter::hlir
