#pragma once

#include <map>

#include "lang/loops/loop_ir.h"

namespace cinter::lang {

/// Numbers nests by all that their code depends on, and by no name. Two with the same number can
/// run one kernel, each with its own parameters.
class Structures {
 public:
  int64_t number(const PreparedNest& nest);

 private:
  /// Equal lists get equal numbers, so one number stands for a whole tree.
  int64_t list(std::vector<int64_t> parts);
  int64_t unordered(std::vector<int64_t> parts);

  template <class T>
  int64_t of(const std::vector<T>& all) {
    return list(transformed(all, [&](const T& each) { return of(each); }));
  }
  int64_t of(const Stage& stage);
  int64_t of(const Axis& axis);
  int64_t of(const Index& index);
  int64_t of(const Atom& atom);
  int64_t of(const Load& element);
  int64_t of(const Expr& expr);

  std::map<std::vector<int64_t>, int64_t> lists_;
  // Of the current nest.
  Parameters parameters_;
  std::unordered_map<SymbolId, int64_t> symbols_;
  std::unordered_map<std::shared_ptr<const ExprNode>, int64_t> nodes_;
};

}  // namespace cinter::lang
