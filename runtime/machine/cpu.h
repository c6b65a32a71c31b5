// What the machine offers.
#pragma once

#include <cstdint>
#include <string_view>

#include "cinter/options.h"

namespace cinter::runtime {

/// The best ISA whose features are all enabled. The CPU's name plays no part, since a virtual
/// machine can hide features.
Isa host_isa();

bool host_supports(Isa isa);

std::string_view name_of(Isa isa);

/// The CPUs that this process may use, given its affinity mask and its container's quota.
int available_cpus();

/// What scheduling and code generation need to know about a machine.
struct Target {
  Isa isa;  ///< Never `native`.
  int vector_bytes;
  int vector_registers;
  int64_t l1_bytes;
  int64_t l2_bytes;

  /// Whether bf16 products go in pairs, by the instruction or by its emulation.
  bool bf16_pairs;
  bool emulate_bf16;

  /// The cache sizes are the host's.
  static Target of(const Options& options);
  static Target of(Isa isa);
};

}  // namespace cinter::runtime
