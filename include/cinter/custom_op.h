// Operators of your own, for `NetBuilder::custom`.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "cinter/lang.h"

namespace cinter {

/// An operator that is written as tensor expressions. It is a node like any other: it fuses with
/// its neighbours, patterns can match it, and it has a gradient.
struct CustomOp {
  /// What `explain`, `Model::ops` and patterns call it.
  std::string name;

  /// Defines the results in `function`, from a buffer for each operand, and returns the schedule
  /// that names them. If that has no commands, cinter chooses the loops. It is called once for each
  /// use of the operator, while that is built.
  std::function<lang::Schedule(lang::Function& function, const std::vector<lang::Buffer>& operands)>
      define;
};

}  // namespace cinter
