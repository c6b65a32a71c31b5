// Steps that combine many elements: reductions, products and images, and gradients of all kinds.
#include <numbers>

#include "hlir/gradients/gradients.h"
#include "hlir/ops/bilinear.h"
#include "hlir/ops/convolution.h"
#include "hlir/ops/factorisation.h"
#include "hlir/ops/indexing.h"
#include "hlir/ops/linear.h"
#include "hlir/ops/math.h"
#include "hlir/ops/normalization.h"
#include "hlir/ops/pooling.h"
#include "hlir/ops/reduction.h"
#include "hlir/ops/resize.h"
#include "hlir/ops/slicing.h"
#include "tests/support/random/step.h"

namespace cinter::test {
namespace {

using namespace hlir;

/// Large enough that rounding in a variance near 0 does not grow.
constexpr double kEpsilon = 0.1;

Value summed(Step& s) {
  const Ints axes = s.axes();
  const Shape dims = transformed(axes, [&](int64_t axis) { return s.x.dim(axis); });
  return s.damped(reduce(Combine::sum, s.x, axes, s.coin()), lang::product(dims));
}

Value multiplied(Step& s) {
  const int64_t axis = s.axis();
  s.largest(s.x.dim(axis), 40);
  return reduce(Combine::product, is_float(s.x.dtype()) ? clamp(s.x, -1, 1) : s.x, {axis},
                s.coin());
}

Value factor_or_none(Step& s) { return s.coin() ? clamp(s.partner(), -1, 1) : Value(); }

Value normalised_batch(Step& s, const Value& x, int64_t axis) {
  if (!x.dim(axis).constant()) throw ShapeError("the channels are open");
  const Ints shape = {s.largest(x.dim(axis))};
  return batch_norm(x, s.optional_weight(shape), s.optional_weight(shape), s.weight(shape),
                    abs(s.weight(shape)), 1, axis);
}

/// In every spelling that the passes match, with biases that they must not.
Value linear_layer(Step& s) {
  const int64_t inner = s.width(), columns = s.size() * s.any_of({1, 1, 3});
  const Value weight = s.weight({inner, columns}, inner);
  const Value product =
      s.exposed(s.coin() ? matmul(s.x, weight) : make_named(Mul{s.x.rank() - 1, 1}, {s.x, weight}));
  const Value bias = s.one_in(5) ? s.partner(product.shape()) : s.weight({columns});
  return s.exposed(s.coin() ? product + bias : bias + product);
}

/// An activation as exporters write it out, or with a constant that is just off.
Value spelled_out(Step& s, const Value& x) {
  const double one = s.one_in(4) ? 1.02 : 1;
  switch (s.below(5)) {
    case 0: return x * tanh(s.exposed(log(one + exp(x))));
    case 1: return s.exposed(sigmoid(x * 1.7)) * x * one;
    case 2: return x / (one + exp(-x));
    case 3: return x * 0.5 * s.exposed(1 + erf(x / (one * std::numbers::sqrt2)));
    default: return 0.5 * x * (1 + tanh(0.7978845608028654 * one * (x + 0.044715 * pow(x, 3))));
  }
}

Value fully_connected(Step& s) {
  s.set_rank(std::max(s.x.rank(), 2));
  s.width();
  const int rows = static_cast<int>(1 + s.below(s.x.rank() - 1));
  const Dim flat = flatten_at(s.x, rows).dim(1);
  if (!flat.constant()) throw ShapeError("the size is open");
  const int64_t inner = s.largest(flat), columns = s.size();
  return make_named(Fc{rows, is_float(s.x.dtype()) ? s.activation() : Activation::relu()},
                    {s.x, s.weight({inner, columns}, inner), s.optional_weight({columns})});
}

/// Sums of small whole numbers are exact, so any step may follow inside the product's kernel.
Value exact_product(Step& s) {
  const int64_t inner = s.width();
  const Value weight = constant(s.random.integers({inner, s.size()}, -2, 2, s.x.dtype()));
  return matmul(map(ScalarOp::rint, {clamp(s.x, -3, 3)}), weight) * (inner > 20 ? 1.0 / 16 : 0.25);
}

Value product_of_values(Step& s) {
  s.set_rank(std::max(s.x.rank(), 2));
  const bool flips_x = s.coin(), flips_y = s.coin();
  const Dim inner = s.x.dim(flips_x ? -2 : -1);
  Shape shape = s.x.shape();
  shape.erase(shape.begin(), shape.begin() + s.below(s.x.rank() - 1));
  shape.end()[flips_y ? -1 : -2] = inner;
  shape.end()[flips_y ? -2 : -1] = s.coin() ? s.size() : s.x.dim(flips_x ? -1 : -2);
  s.largest(element_count(s.x) * shape.end()[flips_y ? -2 : -1], 4'000'000);
  return s.damped(matmul(s.x, s.filling(shape), flips_x, flips_y), inner);
}

/// Each label may be in the other operand, in the result, in both or in neither.
Value contraction(Step& s) {
  std::string own, other, result;
  Shape shape;
  Dim terms = 1;
  for (const Dim& dim : s.x.shape()) {
    own += static_cast<char>('a' + own.size());
    if (s.coin()) {
      const int64_t at = s.below(std::ssize(shape) + 1);
      other.insert(at, 1, own.back());
      shape.insert(shape.begin() + at, dim);
    }
    if (s.one_in(3)) {
      terms = terms * dim;
    } else {
      result.insert(s.below(std::ssize(result) + 1), 1, own.back());
    }
  }
  if (s.coin()) {
    other += 'z';
    shape.emplace_back(s.size());
    result.insert(s.below(std::ssize(result) + 1), 1, 'z');
  }
  return s.damped(einsum(own + "," + other + "->" + result, {s.x, s.filling(shape)}), terms);
}

/// Rows of a table, or one-hot rows, times a matrix, which a pass turns into one lookup.
Value table_product(Step& s) {
  const int64_t count = s.size(), inner = s.size();
  const Value ids = s.positions(count, s.x.shape());
  const Value classes = iota({inner});
  const Value rows = s.coin() ? embedding(s.weight({count, inner}), ids, s.any_of({-1, -1, 0}))
                              : cast(equal(unsqueeze(ids, {-1}), classes), s.x.dtype());
  return matmul(s.exposed(rows), s.weight({inner, s.size()}, inner));
}

Value attention(Step& s) {
  s.set_rank(static_cast<int>(2 + s.below(2)));
  s.largest(element_count(s.x) * s.x.dim(-2), 2'000'000);
  const Value scores = s.damped(matmul(s.x, s.filling(s.x.shape()), false, true), s.x.dim(-1));
  return matmul(s.exposed(softmax(scores, {-1})), s.filling(s.x.shape()));
}

Value factorised(Step& s) {
  s.set_rank(static_cast<int>(2 + s.below(2)));
  const Dim n = s.x.dim(-2);
  const auto scaled = [&](const Value& square, const Dim& by) {
    return square * (0.5 / static_cast<double>(1 + s.largest(by))) +
           cast(equal(diagonal_number(square), 0), s.x.dtype());
  };
  s.largest(n, 40);
  const Value bounded = tanh(s.x), square = matmul(bounded, bounded, false, true);
  if (s.coin())
    return cholesky(scaled(select(is_nan(square), 0, square * 0.02), s.x.dim(-1)), s.coin());
  const bool left = s.coin();
  return triangular_solve(scaled(square, n * s.x.dim(-1)), left ? s.x : move_axis(s.x, -1, -2),
                          {left, s.coin(), s.coin(), s.coin()});
}

/// Near the identity, where it is well conditioned whatever the order of the rows.
Value determined(Step& s) {
  s.set_rank(static_cast<int>(2 + s.below(2)));
  const Dim n = s.x.dim(-2);
  const Value square = matmul(tanh(s.x), tanh(s.filling(s.x.shape())), false, true);
  const auto terms = static_cast<double>(1 + s.largest(n, 40) * s.largest(s.x.dim(-1)));
  const Value matrix = square / terms + cast(equal(diagonal_number(square), 0), s.x.dtype());
  return determinant(s.coin() ? reverse(matrix, {-2}) : matrix);
}

/// Makes x an image, with its channels first or last in memory.
void as_image(Step& s) {
  s.set_rank(std::max(s.x.rank(), s.one_in(3) ? 4 : 3));
  if (s.one_in(3)) s.x = move_axis(s.x, -1, 1);
}

Ints per_dim(Step& s, std::initializer_list<int64_t> choices) {
  Ints drawn;
  while (std::ssize(drawn) < s.x.rank() - 2) drawn.push_back(s.any_of(choices));
  return drawn;
}

Window window(Step& s) {
  return {per_dim(s, {1, 1, 2, 3}), per_dim(s, {1, 1, 1, 2}), per_dim(s, {0, 1}),
          per_dim(s, {0, 1, 1}),
          s.coin() ? Window::Padding::given : s.up_to(Window::Padding::same_lower)};
}

Value convolved(Step& s, bool transposed) {
  as_image(s);
  const int64_t channels = s.width(1);
  const int64_t groups =
      std::max<int64_t>(s.any_of<int64_t>({1, 1, 2 - channels % 2, channels}), 1);
  const int64_t each = groups > 2 ? 1 + s.below(2) : s.size();
  Ints shape = transposed ? Ints{channels, each} : Ints{groups * each, channels / groups};
  append(shape, per_dim(s, {1, 2, 3, 3}));
  const Value weight = s.weight(shape, 3 * (s.x.rank() - 2) * channels / groups);
  const Value bias = s.optional_weight({groups * each});
  if (!transposed) return conv(s.x, weight, bias, {window(s), groups});
  return conv_transpose(s.x, weight, bias, {window(s), groups, per_dim(s, {0, 0, 1})});
}

Value deformed(Step& s) {
  as_image(s);
  const int64_t channels = s.width(1), offset_groups = channels % 2 == 0 ? 1 + s.below(2) : 1;
  Ints shape = {s.size(), channels};
  append(shape, per_dim(s, {1, 2, 3}));
  const Value weight = s.weight(shape, 3 * (s.x.rank() - 2) * channels);
  const Conv how{window(s)};
  Shape each = conv(s.x, weight, {}, how).shape();
  each[1] = offset_groups * lang::product(std::span(weight.shape()).subspan(2));
  const Value mask = s.coin() ? tanh(s.filling(each)) : Value();
  each[1] = each[1] * (s.x.rank() - 2);
  // In quarters of a pixel, so that no rounding changes which pixels count.
  const Value offsets = cast(s.positions(17, each) - 8, s.x.dtype()) * 0.25;
  return deform_conv(s.x, weight, s.optional_weight({shape[0]}), offsets, mask, how, offset_groups);
}

/// With boxes in quarters of a pixel, for the same reason.
Value pooled_boxes(Step& s) {
  s.set_rank(4);
  const Dim count = s.coin() ? s.x.dim(0) : s.below(4);
  const Value boxes = cast(s.positions(33, {count, 4}) - 6, s.x.dtype()) * 0.25;
  return roi_align(
      s.x, boxes, s.positions(s.x.dim(0), {count}),
      {1 + s.below(2), 1 + s.below(2), s.below(3), s.any_of({0.5, 1.0}), s.coin(), s.coin()});
}

template <class Pool>
Value pooled(Step& s, Pool pool) {
  as_image(s);
  Window how = window(s);
  how.rounding = s.up_to(Window::Rounding::up_inside);
  const Ints taps = per_dim(s, {2, 2, 3});
  return pool(Shape(taps.begin(), taps.end()), how);
}

Value resized(Step& s) {
  using enum Resampling::Grid;
  const auto axes = transformed(s.axes(), [&](int64_t axis) {
    return ResizedAxis{axis, s.coin() ? s.x.dim(axis) * (1 + s.below(3)) : s.size()};
  });
  // The other grids multiply and add, and so may round to either side of a boundary.
  return resize(
      s.x, axes,
      {.filter =
           is_float(s.x.dtype()) ? s.up_to(Resampling::Filter::cubic) : Resampling::Filter::nearest,
       .grid = s.any_of({half_pixel, pytorch_half_pixel, pixel_centre, asymmetric, align_corners}),
       .rounding = s.up_to(Resampling::Rounding::by_scale),
       .arithmetic = s.up_to(Resampling::Arithmetic::multiplied),
       .exclude_outside = s.coin(),
       // It needs the sizes as constants, which only a model file can be traced again for.
       .antialias = s.one_in(4) && std::ranges::none_of(s.x.shape(), lang::is_computed)});
}

/// Of a kind whose slope jumps nowhere but at values of its exact operands.
Value gradient(Step& s) {
  const std::string name = s.any_of({"multiply",
                                     "divide",
                                     "extreme",
                                     "activation",
                                     "function",
                                     "atan2",
                                     "reshape",
                                     "transpose",
                                     "broadcast",
                                     "repeat",
                                     "slice",
                                     "slice_assign",
                                     "pad",
                                     "pad_from_border",
                                     "concat",
                                     "take",
                                     "gather_nd",
                                     "scatter",
                                     "scatter_extreme",
                                     "sum",
                                     "reduce_extreme",
                                     "softmax",
                                     "layer_norm",
                                     "group_norm",
                                     "matmul",
                                     "einsum",
                                     "attention",
                                     "conv",
                                     "conv_transpose",
                                     "max_pool",
                                     "average_pool",
                                     "adaptive_pool",
                                     "resize",
                                     "cell",
                                     "scan",
                                     "wide_scan",
                                     "multi_gru",
                                     "running_total"});
  const auto loss = [&](const Values& operands) {
    Step inner{s.random, s.pool, s.takes, operands[0]};
    const Value y = std::ranges::find(kinds(), name, &Kind::name)->make(inner);
    return Values{reduce(Combine::sum, y * inner.partner(y.shape()), all_axes(y))};
  };
  return s.damped(pull_back(loss, {s.x}, {full({}, 1.0)})[0], 16);
}

}  // namespace

std::vector<Kind> layer_kinds() {
  using enum Effect;
  return {
      {"sum", kNumbers, rounds, summed},
      {"product", kNumbers, rounds, multiplied},
      {"mean", kFloats, rounds, [](Step& s) { return mean(s.x, s.axes(), s.coin()); }},
      {"reduce_extreme", kAny, keeps,
       [](Step& s) {
         return reduce(s.any_of({Combine::min, Combine::max}), s.x, s.axes(), s.coin());
       }},
      {"softmax", kFloats, rounds, [](Step& s) { return softmax(s.x, s.axes()); }},
      {"log_softmax", kFloats, rounds, [](Step& s) { return log_softmax(s.x, s.axes()); }},
      {"log_sum_exp", kFloats, rounds,
       [](Step& s) { return maximum(log_sum_exp(s.x, s.axes()), -9); }},
      {"layer_norm", kFloats, rounds,
       [](Step& s) { return layer_norm(s.x, factor_or_none(s), s.partner(), s.axis(), kEpsilon); }},
      {"rms_norm", kFloats, rounds,
       [](Step& s) { return rms_norm(s.x, factor_or_none(s), s.axis(), kEpsilon); }},
      {"group_norm", kFloats, rounds,
       [](Step& s) {
         as_image(s);
         const int64_t channels = s.width(1);
         return group_norm(s.x, s.optional_weight({channels}), s.optional_weight({channels}),
                           s.any_of<int64_t>({1, 2, channels}), kEpsilon);
       }},
      {"batch_norm", kFloats, rounds, [](Step& s) { return normalised_batch(s, s.x, s.axis()); }},
      {"fc", kNumbers, rounds, fully_connected},
      {"product_bias_activation", kReals, rounds,
       [](Step& s) { return activate(linear_layer(s), s.activation()); }},
      {"spelled_activation", kReals, rounds,
       [](Step& s) { return spelled_out(s, linear_layer(s)); }},
      {"exact_product", kFloats | kExact, keeps, exact_product},
      {"matmul", kNumbers, rounds, product_of_values},
      {"einsum", kReals | kIntegers, rounds, contraction},
      {"table_product", kFloats, rounds, table_product},
      {"attention", kReals, rounds, attention},
      {"factorise", kReals, rounds, factorised},
      {"determinant", kReals, rounds, determined},
      {"conv", kNumbers, rounds, [](Step& s) { return convolved(s, false); }},
      {"conv_transpose", kNumbers, rounds, [](Step& s) { return convolved(s, true); }},
      {"conv_batch_norm", kReals, rounds,
       [](Step& s) { return normalised_batch(s, s.exposed(convolved(s, s.one_in(3))), 1); }},
      {"deform_conv", kReals, rounds, deformed},
      {"roi_align", kReals, rounds, pooled_boxes},
      {"max_pool", kNumbers, keeps,
       [](Step& s) {
         const Value y = pooled(s, [&](auto taps, auto how) { return max_pool(s.x, taps, how); });
         return is_float(y.dtype()) ? maximum(y, -9) : y;
       }},
      {"max_pool_labels", kNumbers | kExact, keeps,
       [](Step& s) {
         return pooled(s, [&](auto taps, auto how) {
           return max_pool_labels(s.x, s.positions(50, s.x.shape()), taps, how);
         });
       }},
      {"average_pool", kFloats, rounds,
       [](Step& s) {
         return pooled(s,
                       [&](auto taps, auto how) { return average_pool(s.x, taps, how, s.coin()); });
       }},
      {"sum_pool", kNumbers, rounds,
       [](Step& s) {
         return s.damped(pooled(s, [&](auto taps, auto how) { return sum_pool(s.x, taps, how); }),
                         4);
       }},
      {"global_pool", kFloats, rounds,
       [](Step& s) {
         as_image(s);
         return maximum(global_pool(s.up_to(Pooling::average), s.x), -9);
       }},
      {"adaptive_pool", kFloats, rounds,
       [](Step& s) {
         as_image(s);
         return adaptive_pool(s.up_to(Pooling::average), s.x, per_dim(s, {1, 1, 2, 3, 7}));
       }},
      {"resize", kAny, rounds, resized},
      {"gradient", kReals | kExact, rounds, gradient},
  };
}

}  // namespace cinter::test
