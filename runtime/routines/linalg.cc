#include "runtime/routines/linalg.h"

#include <algorithm>
#include <cmath>

#include "cinter/dtype.h"

namespace cinter::runtime {
namespace {

template <class Real>
int64_t cholesky(const void* matrices, void* factors, int64_t count, int64_t n) {
  const auto* a = static_cast<const Real*>(matrices);
  auto* l = static_cast<Real*>(factors);
  std::fill_n(l, count * n * n, 0);
  for (int64_t matrix = 0; matrix < count; ++matrix, a += n * n, l += n * n) {
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j <= i; ++j) {
        double known = 0;
#pragma omp simd reduction(+ : known)
        for (int64_t k = 0; k < j; ++k) known += static_cast<double>(l[i * n + k]) * l[j * n + k];
        const double rest = a[i * n + j] - known;
        if (i == j && !(rest > 0)) return matrix;
        l[i * n + j] = static_cast<Real>(i == j ? std::sqrt(rest) : rest / l[j * n + j]);
      }
    }
  }
  return -1;
}

/// Overwrites `a`.
double determinant(double* a, int64_t n) {
  long double product = 1;  // Its range holds a partial product that would overflow a double.
  for (int64_t k = 0; k < n; ++k) {
    double* top = a + k * n;
    double* best = top;
    for (double* row = top + n; row < a + n * n; row += n) {
      if (std::abs(row[k]) > std::abs(best[k]) || std::isnan(row[k])) best = row;
    }
    if (best != top) {
      std::swap_ranges(top + k, top + n, best + k);
      product = -product;
    }
    product *= top[k];
    if (top[k] == 0) continue;
    for (double* row = top + n; row < a + n * n; row += n) {
      const double factor = row[k] / top[k];
#pragma omp simd
      for (int64_t j = k + 1; j < n; ++j) row[j] -= factor * top[j];
    }
  }
  return static_cast<double>(product);
}

template <class Real>
void solve_lower(void* const* buffers, int64_t count, int64_t n, int64_t columns, bool unit) {
  const auto* l = static_cast<const Real*>(buffers[0]);
  auto* x = static_cast<Real*>(buffers[2]);
  std::copy_n(static_cast<const Real*>(buffers[1]), count * n * columns, x);
  for (int64_t matrix = 0; matrix < count; ++matrix, l += n * n, x += n * columns) {
    for (int64_t i = 0; i < n; ++i) {
      Real* row = x + i * columns;
      for (int64_t k = 0; k < i; ++k) {
        const Real factor = l[i * n + k];
#pragma omp simd
        for (int64_t j = 0; j < columns; ++j) row[j] -= factor * x[k * columns + j];
      }
      const Real diagonal = unit ? 1 : l[i * n + i];
      for (int64_t j = 0; j < columns; ++j) row[j] /= diagonal;
    }
  }
}

}  // namespace

void cinter_cholesky(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  const auto factor =
      static_cast<DType>(integers[2]) == DType::f32 ? cholesky<float> : cholesky<double>;
  *static_cast<int64_t*>(buffers[1]) = factor(buffers[0], buffers[2], integers[0], integers[1]);
}

void cinter_determinant(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  const int64_t n = integers[1];
  auto* copy = static_cast<double*>(buffers[2]);
  for (int64_t matrix = 0; matrix < integers[0]; ++matrix) {
    std::copy_n(static_cast<const double*>(buffers[0]) + matrix * n * n, n * n, copy);
    static_cast<double*>(buffers[1])[matrix] = determinant(copy, n);
  }
}

void cinter_solve_lower(Frame* /*frame*/, void* const* buffers, const int64_t* integers) {
  const auto solve =
      static_cast<DType>(integers[3]) == DType::f32 ? solve_lower<float> : solve_lower<double>;
  solve(buffers, integers[0], integers[1], integers[2], integers[4] != 0);
}

}  // namespace cinter::runtime
