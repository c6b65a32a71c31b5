// A matrix product as a tensor expression, scheduled by hand.
#include <cinter/error.h>
#include <cinter/lang.h>

#include "example.h"

int main() {
  using namespace cinter::lang;

  // What to compute. The number of rows stays open.
  Function f("matmul");
  const Axis i("i", "rows"), j("j", 96), k("k", 200);
  const Buffer a = f.input("A", cinter::DType::f32, {"rows", 200});
  const Buffer b = f.input("B", cinter::DType::f32, {200, 96});
  const Buffer c = f.reduce("C", {i, j}, Combine::sum, {k}, a(i, k) * b(k, j));

  // How to compute it. isl refuses a command that would change the result.
  Schedule s(f, {c});
  try {
    s.parallel(c, k);
  } catch (const cinter::ScheduleError& refusal) {
    std::printf("%s\n\n", refusal.what());
  }
  const auto [i_outer, j_outer, i_inner, j_inner] = s.tile(c, i, j, 4, 32);
  s.tensorize(c, i_inner, j_inner);
  s.parallel(c, i_outer);
  std::printf("%s\n", s.str().c_str());

  const cinter::Tensor x = example::random_matrix(37, 200),
                       weights = example::random_matrix(200, 96);
  const cinter::Tensor product = compile(s).run({{"A", x}, {"B", weights}}).at("C");

  std::vector<example::Vector> expected(37);
  for (int64_t row = 0; row < 37; ++row)
    expected[row] = example::times(example::row_of(x, row), weights);
  return example::report_error(product, expected);
}
