// Treating denormal floats as zero, which is a mode of each thread.
#pragma once

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace cinter::runtime {

#ifdef __x86_64__
constexpr bool kCanFlushDenormals = true;
/// MXCSR's "flush to zero", for results, and "denormals are zero", for operands.
constexpr unsigned kFlushDenormals = 0x8040;

/// Those bits of this thread's mode.
inline unsigned denormal_mode() { return _mm_getcsr() & kFlushDenormals; }

inline void set_denormal_mode(unsigned mode) {
  if (mode != denormal_mode()) _mm_setcsr((_mm_getcsr() & ~kFlushDenormals) | mode);
}
#else
constexpr bool kCanFlushDenormals = false;
constexpr unsigned kFlushDenormals = 0;

inline unsigned denormal_mode() { return 0; }
inline void set_denormal_mode(unsigned /*mode*/) {}
#endif

/// Gives this thread a mode, while it lives.
class DenormalScope {
 public:
  explicit DenormalScope(unsigned mode) { set_denormal_mode(mode); }
  DenormalScope(const DenormalScope&) = delete;
  DenormalScope& operator=(const DenormalScope&) = delete;
  ~DenormalScope() { set_denormal_mode(outer_); }

 private:
  unsigned outer_ = denormal_mode();
};

}  // namespace cinter::runtime
