#include "frontend/builder/state.h"

namespace cinter {
namespace {

Ints or_all(const Ints& axes, const Value& x) { return axes.empty() ? all_axes(x) : axes; }

Value over(Combine combine, const Value& x, const Ints& axes, bool keep_dims) {
  return reduce(combine, x, or_all(axes, x), keep_dims);
}

Value as_int32(const Value& positions, const Dim& size) {
  if (!decide_at_most(size, INT32_MAX))
    fail<ShapeError>("positions among {} elements do not fit int32", size);
  return cast(positions, DType::i32);
}

}  // namespace

#define CINTER_REDUCTION(name, result)                                     \
  Value NetBuilder::name(const Value& x, const Ints& dim, bool keep_dim) { \
    return call([&] { return result; });                                   \
  }
CINTER_REDUCTION(reduce_sum, over(Combine::sum, x, dim, keep_dim))
CINTER_REDUCTION(reduce_prod, over(Combine::product, x, dim, keep_dim))
CINTER_REDUCTION(reduce_max, over(Combine::max, x, dim, keep_dim))
CINTER_REDUCTION(reduce_min, over(Combine::min, x, dim, keep_dim))
CINTER_REDUCTION(reduce_all, over(Combine::min, hlir::cast(x, DType::boolean), dim, keep_dim))
CINTER_REDUCTION(reduce_any, over(Combine::max, hlir::cast(x, DType::boolean), dim, keep_dim))
CINTER_REDUCTION(reduce_mean, mean(x, or_all(dim, x), keep_dim))
#undef CINTER_REDUCTION

Value NetBuilder::argmax(const Value& x, int axis, bool keep_dim) {
  return call([&] { return as_int32(arg_extreme(Combine::max, x, axis, keep_dim), x.dim(axis)); });
}

Value NetBuilder::argmin(const Value& x, int axis, bool keep_dim) {
  return call([&] { return as_int32(arg_extreme(Combine::min, x, axis, keep_dim), x.dim(axis)); });
}

Value NetBuilder::sort(const Value& x, int axis, bool is_ascend) {
  return call([&] { return hlir::sort(x, axis, !is_ascend); });
}

Values NetBuilder::argsort(const Value& x, int axis, bool is_ascend) {
  return call([&] {
    const int d = normalise_axis(axis, x.rank());
    const Value order = hlir::argsort(x, d, !is_ascend);
    const Value places = iota(x.shape(), [&](const Indices& at) { return at[d]; });
    const Value ranks = put_along(zeros(x.shape(), DType::i64), places, order, d);
    return Values{as_int32(order, x.dim(d)), as_int32(ranks, x.dim(d))};
  });
}

Values NetBuilder::top_k(const Value& x, int64_t k, int axis, bool largest) {
  return call([&] {
    const auto [values, positions] = hlir::top_k(x, cinter::min(k, x.dim(axis)), axis, largest);
    return Values{values, positions};
  });
}

}  // namespace cinter
