#include "runtime/machine/cpu.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "runtime/machine/quota.h"

namespace cinter::runtime {
namespace {

int64_t cache_bytes(int level, int64_t when_unknown) {
  const int64_t bytes = sysconf(level);
  return bytes > 0 ? bytes : when_unknown;
}

}  // namespace

bool host_supports(Isa isa) { return isa <= host_isa(); }

std::string_view name_of(Isa isa) {
  switch (isa) {
    case Isa::native: return "native";
    case Isa::portable: return "portable";
    case Isa::avx2: return "avx2";
    case Isa::avx512: return "avx512";
    case Isa::avx512_bf16: return "avx512_bf16";
  }
  return "unknown";
}

int available_cpus() {
  cpu_set_t mask;
  const int64_t cpus = sched_getaffinity(0, sizeof mask, &mask) == 0
                           ? CPU_COUNT(&mask)
                           : static_cast<int>(std::thread::hardware_concurrency());
  return static_cast<int>(std::max<int64_t>(1, std::min(cpus, cpu_quota().value_or(cpus))));
}

Target Target::of(Isa isa) {
  if (isa == Isa::native) isa = host_isa();
  const int vector_bytes = isa == Isa::portable ? 16 : isa == Isa::avx2 ? 32 : 64;
  return {.isa = isa,
          .vector_bytes = vector_bytes,
          .vector_registers = isa >= Isa::avx512 ? 32 : 16,
          .l1_bytes = cache_bytes(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
          .l2_bytes = cache_bytes(_SC_LEVEL2_CACHE_SIZE, 512 << 10),
          .bf16_pairs = isa == Isa::avx512_bf16,
          .emulate_bf16 = false};
}

Target Target::of(const Options& options) {
  Target target = of(options.isa);
  target.bf16_pairs = target.bf16_pairs || options.emulate_bf16;
  target.emulate_bf16 = options.emulate_bf16;
  return target;
}

}  // namespace cinter::runtime
