#include "tests/support/random/amounts.h"

#include "hlir/ops/math.h"
#include "hlir/ops/reduction.h"
#include "hlir/tracing/known_values.h"

namespace cinter::test {

using namespace hlir;

Value amount(Step& s, int64_t low, int64_t high) {
  std::vector<Item> exact = s.pool.items;
  std::erase_if(exact, [](const Item& x) { return !x.is_exact || !depends_on_data(x.value); });
  const Value& x = exact[s.below(std::ssize(exact))].value;
  const Value count = reduce(Combine::sum, cast(x > 0, DType::i64), all_axes(x));
  return floor_remainder(count + s.below(100), size_value(high - low + 1)) + low;
}

Value any_amount(Step& s, DType dtype, int64_t low, int64_t high) {
  return cast(s.coin() ? amount(s, low, high) : size_value(s.random.integer(low, high)), dtype);
}

Value flag(Step& s) { return equal(amount(s, 0, 1), 0); }
Index number(Step& s, int64_t low, int64_t high) {
  return computed_indices(amount(s, low, high))[0];
}
Dim count(Step& s, int64_t most) { return computed_sizes(amount(s, 0, most))[0]; }

Value bounded(Step& s, const Value& y, int64_t extra) {
  for (int d = 0; d < y.rank(); ++d) s.bound(y.dim(d), s.largest(s.x.dim(d)) + extra);
  return y;
}

}  // namespace cinter::test
