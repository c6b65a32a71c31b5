#pragma once

#include <string>

#include "cinter/index.h"

namespace cinter::lang {

/// Something that the sizes must satisfy for the code to be right.
struct Guard {
  enum class Test { zero, nonzero, nonnegative };
  Index value;
  Test test;
  /// What is wrong if they do not.
  std::string complaint;
};

}  // namespace cinter::lang
