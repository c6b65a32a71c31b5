#include "runtime/machine/target.h"

#include <unistd.h>

namespace cinter::runtime {

Target Target::of(const Options& options) {
  const Features emulated =
      (options.emulate_bf16 ? kAvx512Bf16 : 0U) | (options.emulate_vnni ? kEitherVnni : 0U);
  Target target{named_set(options.isa).features & ~emulated, emulated};
  if (const int64_t bytes = sysconf(_SC_LEVEL1_DCACHE_SIZE); bytes > 0) target.l1_bytes = bytes;
  if (const int64_t bytes = sysconf(_SC_LEVEL2_CACHE_SIZE); bytes > 0) target.l2_bytes = bytes;
  return target;
}

}  // namespace cinter::runtime
