#pragma once

#include "cinter/tensor.h"
#include "lang/index/index.h"

namespace cinter::lang {

/// Evaluates indices at every point of a box, in row-major order.
class Grid {
 public:
  /// Adds the next dim. `symbol` may be a constant, for a dim that nothing depends on.
  void add_axis(const Index& symbol, int64_t extent);
  /// Gives a symbol its own value at every point.
  void add_table(const Index& symbol, std::vector<int64_t> values);

  /// `index` may mention only the symbols that were added.
  std::vector<int64_t> tabulate(const Index& index) const;

  /// At each point, copies element `from` of `source` to element `to` of `target`. Positions that
  /// are linear in the axes take no table.
  void move(const Tensor& source, const Index& from, Tensor& target, const Index& to) const;

 private:
  /// The terms of `index` that are a multiple of one axis, by axis, and the other terms.
  std::pair<std::vector<int64_t>, std::vector<Term>> split(const Index& index) const;
  std::vector<int64_t> linear(int64_t offset, std::span<const int64_t> strides) const;
  std::vector<int64_t> tabulate(const Atom& atom) const;

  std::vector<Index> symbols_;
  std::vector<int64_t> extents_;
  std::map<SymbolId, std::vector<int64_t>> tables_;
};

/// Copies element `from[n]` of `source` to element `to[n]` of `target`. An empty list counts up.
void move_elements(const Tensor& source, std::span<const int64_t> from, Tensor& target,
                   std::span<const int64_t> to);

}  // namespace cinter::lang
