#pragma once

#include "tests/support/support.h"

namespace cinter::test {

/// One way to compute in integers.
struct IntegerPath {
  std::string name;
  Options options;
};

/// Every ISA of this CPU, and VNNI by emulation, so that each row of the dot table is among them.
std::vector<IntegerPath> integer_paths(Precision precision = Precision::f32);

/// The dot instructions in a program's code, with commas between.
std::string instructions_in(const Program& program, const Options& with);

}  // namespace cinter::test
