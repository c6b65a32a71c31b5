#pragma once

#include <cstdint>

#include "runtime/machine/features.h"

namespace cinter::runtime {

/// What scheduling and code generation need to know about a machine.
struct Target {
  Features features = 0;
  /// Code is planned as if it had these too, and their instructions are spelled out.
  Features emulated = 0;
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
  /// How many vector multiply-adds start in a cycle, and the cycles until each has its result.
  int multiply_add_ports = 2;
  int multiply_add_latency = 4;

  /// The cache sizes are the host's.
  static Target of(const Options& options);

  bool has(Feature feature) const { return (features & feature) != 0; }
  bool has_any(Features any) const { return (features & any) != 0; }
  bool can_use(Features any) const { return ((features | emulated) & any) != 0; }
  int vector_bytes() const { return has(kAvx512) ? 64 : has(kAvx2) ? 32 : 16; }
  int vector_registers() const { return has(kAvx512) ? 32 : 16; }
};

}  // namespace cinter::runtime
