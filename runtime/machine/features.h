// The instruction set extensions that generated code can use. Exported libraries hold this too, so
// it needs only the C library.
#pragma once

#include <array>
#include <string_view>

#include "cinter/options.h"

#ifdef __x86_64__
#define CINTER_CPU_HAS(name) (__builtin_cpu_supports(name) != 0)
#else
#define CINTER_CPU_HAS(name) false
#endif

namespace cinter::runtime {

enum Feature : unsigned { kAvx2 = 1 << 0, kAvx512 = 1 << 1, kAvx512Bf16 = 1 << 2 };
/// A set of them.
using Features = unsigned;

struct KnownFeature {
  Feature feature;
  /// Spelled out, because a CPU's name implies some that a virtual machine may hide.
  std::string_view for_llvm;
  bool (*host_has)();
};
// These tables are not inline: GCC would give them unique symbols, which export cannot make local.
[[maybe_unused]] constexpr std::array kKnownFeatures = {
    KnownFeature{
        kAvx2, "+avx2,+fma,+bmi2",
        [] { return CINTER_CPU_HAS("avx2") && CINTER_CPU_HAS("fma") && CINTER_CPU_HAS("bmi2"); }},
    KnownFeature{kAvx512, "+avx512f,+avx512bw,+avx512dq,+avx512vl,+evex512",
                 [] {
                   return CINTER_CPU_HAS("avx512f") && CINTER_CPU_HAS("avx512bw") &&
                          CINTER_CPU_HAS("avx512dq") && CINTER_CPU_HAS("avx512vl");
                 }},
    KnownFeature{kAvx512Bf16, "+avx512bf16", [] { return CINTER_CPU_HAS("avx512bf16"); }},
};

Features host_features();

/// An `Isa` is the name of a common set.
struct NamedSet {
  Isa isa;
  std::string_view name;
  Features features;
};
[[maybe_unused]] constexpr std::array kNamedSets = {
    NamedSet{Isa::portable, "portable", 0}, NamedSet{Isa::avx2, "avx2", kAvx2},
    NamedSet{Isa::avx512, "avx512", kAvx2 | kAvx512},
    NamedSet{Isa::avx512_bf16, "avx512_bf16", kAvx2 | kAvx512 | kAvx512Bf16}};

/// `Isa::native` stands for the largest set that the host has.
const NamedSet& named_set(Isa isa);

inline bool host_has(Features features) { return (features & ~host_features()) == 0; }
inline bool host_supports(Isa isa) { return host_has(named_set(isa).features); }

}  // namespace cinter::runtime
