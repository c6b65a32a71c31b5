#include "tests/support/reference.h"

#include <cmath>

namespace cinter::test {

Tensor reference_product(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const int64_t inner = weight.shape()[0];
  const int64_t columns = weight.shape()[1];
  const int64_t rows = inner == 0 ? x.shape()[0] : x.size() / inner;
  const Reals a = reals_of(x), b = reals_of(weight), c = reals_of(bias);
  Reals result(rows * columns);
  for (int64_t i = 0; i < rows; ++i) {
    double* row = result.data() + i * columns;
    std::ranges::copy(c, row);
    for (int64_t k = 0; k < inner; ++k) {
      const double factor = a[i * inner + k];
      const double* weights = b.data() + k * columns;
      for (int64_t j = 0; j < columns; ++j) row[j] += factor * weights[j];
    }
  }
  return Tensor::from({rows, columns}, result);
}

double relative_distance(const Tensor& got, const Tensor& expected) {
  if (got.shape() != expected.shape()) return INFINITY;
  double error = 0, norm = 0;
  for (int64_t n = 0; n < got.size(); ++n) {
    error += std::pow(got.at(n).real() - expected.at(n).real(), 2);
    norm += std::pow(expected.at(n).real(), 2);
  }
  return std::sqrt(error / norm);
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

Tensor ReferenceGru::run(const Tensor& projected, const Ints& offsets) const {
  const int64_t size = recurrent.shape()[0];
  const Reals x = reals_of(projected), w = reals_of(recurrent), start = reals_of(initial);
  const Reals extra = product_bias.size() > 0 ? reals_of(product_bias) : Reals(size);
  const auto times = [&](const Reals& h, int64_t block) {
    Reals sums(size);
    for (int64_t k = 0; k < size; ++k) {
      for (int64_t j = 0; j < size; ++j) sums[j] += h[k] * w[(k * 3 + block) * size + j];
    }
    return sums;
  };
  Reals result(offsets.back() * size);
  for (int64_t s = 0; s + 1 < std::ssize(offsets); ++s) {
    Reals h(size);
    if (!start.empty()) std::copy_n(start.begin() + s * size, size, h.begin());
    for (int64_t t = offsets[s]; t < offsets[s + 1]; ++t) {
      const int64_t row = reverse ? offsets[s] + offsets[s + 1] - 1 - t : t;
      const double* in = x.data() + row * 3 * size;
      Reals u = times(h, 0), r = times(h, 1), masked(size);
      for (int64_t j = 0; j < size; ++j) {
        u[j] = gate(u[j] + in[j]);
        r[j] = gate(r[j] + in[size + j]);
        masked[j] = reset_after_product ? h[j] : r[j] * h[j];
      }
      const Reals product = times(masked, 2);
      for (int64_t j = 0; j < size; ++j) {
        const double c = candidate(in[2 * size + j] +
                                   (reset_after_product ? r[j] : 1) * (product[j] + extra[j]));
        const double keep = update_keeps_state ? u[j] : 1 - u[j];
        h[j] = keep * h[j] + (1 - keep) * c;
        result[row * size + j] = h[j];
      }
    }
  }
  return Tensor::from({offsets.back(), size}, result);
}

Tensor in_two_blocks(const Tensor& plain) {
  const int64_t size = plain.shape()[0];
  Tensor stored(plain.dtype(), plain.shape());
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t j = 0; j < 3 * size; ++j) {
      const int64_t place =
          j < 2 * size ? 2 * size * i + j : 2 * size * size + size * i + j - 2 * size;
      stored.set(place, plain.at(3 * size * i + j));
    }
  }
  return stored;
}

Tensor side_by_side(const Tensor& left, const Tensor& right) {
  Reals values;
  for (int64_t row = 0; row < left.shape()[0]; ++row) {
    for (const Tensor* part : {&left, &right}) {
      const int64_t width = part->shape()[1];
      for (int64_t j = 0; j < width; ++j) values.push_back(part->at(row * width + j).real());
    }
  }
  return Tensor::from({left.shape()[0], left.shape()[1] + right.shape()[1]}, values);
}

}  // namespace cinter::test
