// The instruction set extensions that generated code can use. Exported libraries hold this too, so
// it needs only the C library.
#pragma once

#include <array>
#include <string_view>

#include "cinter/options.h"

#ifdef __x86_64__
#define CINTER_CPU_HAS(name) (__builtin_cpu_supports(name) != 0)
#define CINTER_BASELINE kSse2
#else
#define CINTER_CPU_HAS(name) false
#define CINTER_BASELINE 0
#endif

namespace cinter::runtime {

enum Feature : unsigned {
  kSse2 = 1 << 0,
  kAvx2 = 1 << 1,
  kAvxVnni = 1 << 2,
  kAvx512 = 1 << 3,
  kAvx512Vnni = 1 << 4,
  kAvx512Bf16 = 1 << 5,
};
/// A set of them.
using Features = unsigned;

constexpr Features kEitherVnni = kAvxVnni | kAvx512Vnni;

struct KnownFeature {
  Feature feature;
  /// Spelled out, because a CPU's name implies some that a virtual machine may hide.
  std::string_view for_llvm;
  bool (*host_has)();
};
// These tables are not inline: GCC would give them unique symbols, which export cannot make local.
[[maybe_unused]] constexpr std::array kKnownFeatures = {
    KnownFeature{kSse2, "+sse2", [] { return CINTER_CPU_HAS("sse2"); }},
    KnownFeature{kAvx2, "+avx2,+fma,+bmi2,+f16c",
                 [] {
                   return CINTER_CPU_HAS("avx2") && CINTER_CPU_HAS("fma") &&
                          CINTER_CPU_HAS("bmi2") && CINTER_CPU_HAS("f16c");
                 }},
    KnownFeature{kAvxVnni, "+avxvnni", [] { return CINTER_CPU_HAS("avxvnni"); }},
    KnownFeature{kAvx512, "+avx512f,+avx512bw,+avx512dq,+avx512vl,+evex512",
                 [] {
                   return CINTER_CPU_HAS("avx512f") && CINTER_CPU_HAS("avx512bw") &&
                          CINTER_CPU_HAS("avx512dq") && CINTER_CPU_HAS("avx512vl");
                 }},
    KnownFeature{kAvx512Vnni, "+avx512vnni", [] { return CINTER_CPU_HAS("avx512vnni"); }},
    KnownFeature{kAvx512Bf16, "+avx512bf16", [] { return CINTER_CPU_HAS("avx512bf16"); }},
};

Features host_features();

/// An `Isa` is the name of a common set.
struct NamedSet {
  Isa isa;
  std::string_view name;
  Features features;
};
/// The best last.
[[maybe_unused]] constexpr std::array kNamedSets = {
    NamedSet{Isa::portable, "portable", CINTER_BASELINE},
    NamedSet{Isa::avx2, "avx2", kSse2 | kAvx2},
    NamedSet{Isa::avx2_vnni, "avx2_vnni", kSse2 | kAvx2 | kAvxVnni},
    NamedSet{Isa::avx512, "avx512", kSse2 | kAvx2 | kAvx512},
    NamedSet{Isa::avx512_vnni, "avx512_vnni", kSse2 | kAvx2 | kAvx512 | kAvx512Vnni},
    NamedSet{Isa::avx512_bf16, "avx512_bf16", kSse2 | kAvx2 | kAvx512 | kAvx512Vnni | kAvx512Bf16}};

/// `Isa::native` stands for the largest set that the host has.
const NamedSet& named_set(Isa isa);

inline bool host_has(Features features) { return (features & ~host_features()) == 0; }
inline bool host_supports(Isa isa) { return host_has(named_set(isa).features); }

}  // namespace cinter::runtime
