#include <cmath>

#include "frontend/builder/state.h"

namespace cinter {

Value NetBuilder::fill_constant(const Shape& shape, const std::variant<Scalar, std::string>& value,
                                std::optional<DType> dtype) {
  return call([&] {
    if (const auto* number = std::get_if<Scalar>(&value))
      return full(shape, number->cast(dtype.value_or(number->dtype())));
    if (!dtype) fail<ShapeError>("a value that is given as text needs a dtype");
    return full(shape, parse_scalar(std::get<std::string>(value), *dtype));
  });
}

Value NetBuilder::arange(Scalar start, Scalar stop, Scalar step, DType dtype) {
  return call([&] {
    if (!std::isfinite(start.real() + stop.real() + step.real()))
      fail<ShapeError>("cannot count from {} to {} in steps of {}", start, stop, step);
    const bool whole =
        !is_float(start.dtype()) && !is_float(stop.dtype()) && !is_float(step.dtype());
    const auto exact = [&](Scalar x) { return full({}, x.cast(whole ? DType::i64 : DType::f64)); };
    return hlir::cast(hlir::arange(exact(start), exact(stop), exact(step)), dtype);
  });
}

Value NetBuilder::one_hot(const Value& indices, const Value& on_value, const Value& off_value,
                          int64_t depth, int axis, DType dtype) {
  return call([&] {
    const auto scalar = [&](const Value& x) { return hlir::cast(hlir::reshape(x, {}), dtype); };
    return hlir::one_hot(indices, depth, axis, scalar(on_value), scalar(off_value));
  });
}

Value NetBuilder::gaussian_random(const Shape& shape, double mean, double std, int64_t seed,
                                  DType dtype) {
  return call([&] { return random_normal(shape, mean, std, state_->seed_for(seed), dtype); });
}

Value NetBuilder::uniform_random(const Shape& shape, double min, double max, int64_t seed,
                                 DType dtype, int64_t diag_num, int64_t diag_step,
                                 double diag_val) {
  return call([&] {
    const Value drawn = random_uniform(shape, min, max, state_->seed_for(seed), dtype);
    if (diag_num == 0) return drawn;
    const Dim count = element_count(drawn);
    if (diag_num < 0 || diag_step < 0 || diag_step == INT64_MAX ||
        !decide_at_most(diag_num, lang::ceil_div(count, diag_step + 1))) {
      fail<ShapeError>("a diagonal of {} elements, {} apart, does not fit {}", diag_num, diag_step,
                       drawn);
    }
    const Value marked =
        overwrite(hlir::reshape(drawn, {count}), full({diag_num}, Scalar(diag_val).cast(dtype)),
                  [&](const Indices& at) { return Indices{at[0] * (diag_step + 1)}; });
    return hlir::reshape(marked, shape);
  });
}

Value NetBuilder::randint(const Shape& shape, int64_t min, int64_t max, int64_t seed, DType dtype) {
  return call([&] { return random_integers(shape, min, max, state_->seed_for(seed), dtype); });
}

}  // namespace cinter
