#include <cmath>

#include "runtime/support.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;

/// From NCHW.
Tensor in_format(const Tensor& x, const std::string& format) {
  if (format == "NCHW") return x;
  const Ints& s = x.shape();
  return tabulate(x.dtype(), {s[0], s[2], s[3], s[1]},
                  [&](const Ints& i) { return at(x, {i[0], i[3], i[1], i[2]}); });
}

void accumulate(Tensor& sums, const Ints& position, double term) {
  sums.set(offset_in(sums.shape(), position), at(sums, position) + term);
}

bool is_inside(const Ints& shape, int64_t row, int64_t column) {
  return row >= 0 && row < shape[2] && column >= 0 && column < shape[3];
}

/// `result` and `top_left`, the padding before the image, are worked out by hand.
struct Convolution {
  DType dtype;
  Ints image, filter, result, top_left;
  Ints strides = {1, 1}, paddings = {0, 0}, dilations = {1, 1};
  int64_t groups = 1;
  std::string format = "NCHW", algorithm = "EXPLICIT";
  /// What the transposed convolution needs to give the image's size back.
  Ints output_padding = {0, 0};
};

TEST(ConvolutionOpConformance, ForwardBackwardAndTransposed) {
  Random random;
  std::vector<OpCase> table;
  for (const Convolution& c : std::vector<Convolution>{
           {f32, {2, 3, 7, 9}, {17, 3, 3, 3}, {2, 17, 7, 9}, {1, 1}, {1, 1}, {1, 1}},
           {f16,
            {1, 5, 6, 6},
            {3, 5, 3, 2},
            {1, 3, 4, 5},
            {0, 0},
            {1, 1},
            {2, 2},
            {1, 1},
            1,
            "NCHW",
            "VALID"},
           {f64,
            {1, 4, 8, 9},
            {6, 2, 3, 2},
            {1, 6, 4, 10},
            {0, 1},
            {2, 1},
            {0, 1, 2, 2},
            {1, 2},
            2,
            "NHWC",
            "EXPLICIT",
            {1, 0}},
           {f32,
            {1, 13, 6, 8},
            {26, 1, 3, 3},
            {1, 26, 3, 4},
            {0, 0},
            {2, 2},
            {0, 0},
            {1, 1},
            13,
            "NCHW",
            "SAME"}}) {
    const Tensor x = random.normal(c.image, 0.3, c.dtype),
                 w = random.normal(c.filter, 0.3, c.dtype);
    const Tensor dy = random.normal(c.result, 0.3, c.dtype);
    Tensor y(f64, c.result), dx(f64, c.image), dw(f64, c.filter);
    for_each_position(c.result, [&](const Ints& out) {
      for_each_position({c.filter[1], c.filter[2], c.filter[3]}, [&](const Ints& k) {
        const Ints tap = {out[1], k[0], k[1], k[2]};
        const Ints in = {out[0], out[1] / (c.filter[0] / c.groups) * c.filter[1] + k[0],
                         out[2] * c.strides[0] + k[1] * c.dilations[0] - c.top_left[0],
                         out[3] * c.strides[1] + k[2] * c.dilations[1] - c.top_left[1]};
        if (!is_inside(c.image, in[2], in[3])) return;
        accumulate(y, out, at(x, in) * at(w, tap));
        accumulate(dx, in, at(dy, out) * at(w, tap));
        accumulate(dw, tap, at(dy, out) * at(x, in));
      });
    });
    const auto laid_out = [&](const Tensor& image) {
      return in_format(image, c.format).cast(c.dtype);
    };
    const Build build = [c](NetBuilder& b, const Values& in) {
      const auto forward = c.filter[1] == 1 ? &NetBuilder::depthwise_conv2d : &NetBuilder::conv2d;
      const auto backward = [&](const std::string& type, const Value& given, const Value& wanted) {
        return b.conv(given, in[2], c.strides, c.paddings, c.dilations, c.groups, type, c.format,
                      c.algorithm, wanted.shape());
      };
      return Values{(b.*forward)(in[0], in[1], c.strides, c.paddings, c.dilations, c.groups,
                                 c.format, c.algorithm),
                    backward("backward_data", in[1], in[0]),
                    backward("backward_filter", in[0], in[1]),
                    b.conv2d_transpose(in[2], in[1], c.strides, c.paddings, c.dilations, c.groups,
                                       c.format, c.algorithm, c.output_padding)};
    };
    table.push_back({"conv",
                     {laid_out(x), w, laid_out(dy)},
                     build,
                     {laid_out(y), laid_out(dx), dw.cast(c.dtype), laid_out(dx)}});
  }
  table.push_back({"one dim",
                   {floats({1, 1, 4}, {1, 2, 3, 4}), floats({1, 1, 2}, {1, 10})},
                   OP(b.conv(in[0], in[1])),
                   {floats({1, 1, 3}, {21, 32, 43})}});
  check(table);
}

struct Pooling {
  DType dtype;
  Ints image, result, top_left, ksize;
  Ints strides = {1, 1}, paddings = {0, 0};
  bool ceil_mode = false, exclusive = true, global = false, adaptive = false;
  std::string format = "NCHW", algorithm = "EXPLICIT";

  /// Where window `n` of spatial dim `d` starts and ends.
  std::pair<int64_t, int64_t> window(int d, int64_t n) const {
    if (global || adaptive)
      return {n * image[2 + d] / result[2 + d], ceil_div((n + 1) * image[2 + d], result[2 + d])};
    return {n * strides[d] - top_left[d], n * strides[d] - top_left[d] + ksize[d]};
  }

  /// The result, and the gradient for `dy`.
  std::pair<Tensor, Tensor> expected(bool is_max, const Tensor& x, const Tensor& dy) const {
    Tensor y(f64, result), dx(f64, image);
    for_each_position(result, [&](const Ints& out) {
      const auto [top, bottom] = window(0, out[2]);
      const auto [left, right] = window(1, out[3]);
      std::vector<Ints> members;
      for (int64_t i = top; i < bottom; ++i) {
        for (int64_t j = left; j < right; ++j) {
          if (is_inside(image, i, j)) members.push_back({out[0], out[1], i, j});
        }
      }
      if (is_max)
        members = {*std::ranges::max_element(members, {}, [&](const Ints& i) { return at(x, i); })};
      const auto count =
          static_cast<double>(is_max || exclusive ? std::ssize(members) : ksize[0] * ksize[1]);
      for (const Ints& member : members) {
        accumulate(y, out, at(x, member) / count);
        accumulate(dx, member, at(dy, out) / count);
      }
    });
    return {y, dx};
  }
};

TEST(PoolingOpConformance, ForwardAndBackward) {
  Random random;
  std::vector<OpCase> table;
  for (const Pooling& p : std::vector<Pooling>{
           {f32, {2, 17, 7, 6}, {2, 17, 4, 4}, {1, 1}, {3, 2}, {2, 2}, {1, 1}},
           {f64,
            {1, 3, 5, 17},
            {1, 3, 4, 17},
            {1, 0},
            {3, 2},
            {1, 1},
            {1, 0, 0, 1},
            false,
            false,
            false,
            false,
            "NHWC"},
           {f32, {1, 2, 4, 4}, {1, 2, 2, 2}, {0, 0}, {3, 3}, {2, 2}, {0, 0}, true},
           {f16,
            {1, 3, 6, 7},
            {1, 3, 3, 4},
            {0, 0},
            {2, 2},
            {2, 2},
            {0, 0},
            false,
            true,
            false,
            false,
            "NCHW",
            "SAME"},
           {f32, {2, 3, 5, 13}, {2, 3, 1, 1}, {}, {2, 2}, {1, 1}, {1, 1}, false, true, true},
           {f32,
            {1, 3, 7, 13},
            {1, 3, 3, 5},
            {},
            {3, 5},
            {1, 1},
            {0, 0},
            false,
            true,
            false,
            true}}) {
    for (const std::string type : {"max", "avg"}) {
      // Whole numbers tie often, and then the first of a window gets the gradient.
      const Tensor x =
          p.adaptive ? random.normal(p.image) : random.integers(p.image, -9, -1, p.dtype);
      const Tensor dy = random.normal(p.result, 1, p.dtype);
      const auto [y, dx] = p.expected(type == "max", x, dy);
      const auto laid_out = [&](const Tensor& image) {
        return in_format(image, p.format).cast(p.dtype);
      };
      table.push_back(
          {type,
           {laid_out(x), laid_out(y), laid_out(dy)},
           OP(b.pool2d(in[0], type, p.ksize, p.strides, p.paddings, p.ceil_mode, p.exclusive,
                       p.global, p.format, p.adaptive, p.algorithm),
              b.pool2d_grad(in[0], in[1], in[2], type, p.ksize, p.strides, p.paddings, p.ceil_mode,
                            p.exclusive, p.global, p.format, p.adaptive, p.algorithm)),
           {laid_out(y), laid_out(dx)}});
    }
  }
  check(table);
}

TEST(NormalisationOpConformance, BatchNormAndItsGradient) {
  Random random;
  std::vector<OpCase> table;
  const Ints shape = {2, 17, 3, 5};
  constexpr double kCount = 30, kEpsilon = 1e-3;
  for (const DType t : {f32, f16, bf16}) {
    const std::string format = t == f16 ? "NHWC" : "NCHW";
    const Tensor x = random.uniform(shape, 1, 4, t), dy = random.normal(shape, 1, t);
    const Tensor scale = random.normal({17}), bias = random.normal({17});
    const Tensor old_mean = random.normal({17}), old_variance = random.uniform({17}, 0.5, 2);
    using Element = std::function<double(const Ints&)>;
    const auto sum = [&](const Element& term) {
      Tensor sums(f64, {17});
      for_each_position(shape, [&](const Ints& i) { accumulate(sums, {i[1]}, term(i)); });
      return sums;
    };
    const auto of = [](const Tensor& vector, const Ints& i) { return at(vector, {i[1]}); };
    const auto image = [&](const Element& element) {
      return in_format(tabulate(t, shape, element), format);
    };
    const Tensor mean = sum([&](const Ints& i) { return at(x, i) / kCount; });
    const Tensor variance =
        sum([&](const Ints& i) { return std::pow(at(x, i) - of(mean, i), 2) / kCount; });
    const auto unit = [&](const Tensor& m, const Tensor& v, const Ints& i) {
      return (at(x, i) - of(m, i)) / std::sqrt(of(v, i) + kEpsilon);
    };
    const auto y = [&](const Tensor& m, const Tensor& v) {
      return image([&](const Ints& i) { return unit(m, v, i) * of(scale, i) + of(bias, i); });
    };
    const auto running = [&](const Tensor& old, const Tensor& now) {
      return tabulate(f32, {17},
                      [&](const Ints& c) { return 0.8 * at(old, c) + 0.2 * at(now, c); });
    };
    const Tensor dbias = sum([&](const Ints& i) { return at(dy, i); });
    const Tensor dscale = sum([&](const Ints& i) { return at(dy, i) * unit(mean, variance, i); });
    const Tensor dx = image([&](const Ints& i) {
      return of(scale, i) / std::sqrt(of(variance, i) + kEpsilon) *
             (at(dy, i) - (of(dbias, i) + unit(mean, variance, i) * of(dscale, i)) / kCount);
    });
    const std::vector inputs = {in_format(x, format), scale, bias, old_mean, old_variance};
    append(table,
           std::vector<OpCase>{
               {"test",
                inputs,
                OP(b.batch_norm(in[0], in[1], in[2], in[3], in[4], kEpsilon, 0.8, format, true)),
                {y(old_mean, old_variance)}},
               {"training",
                inputs,
                OP(b.batch_norm(in[0], in[1], in[2], in[3], in[4], kEpsilon, 0.8, format)),
                {y(mean, variance), mean.cast(f32), variance.cast(f32), running(old_mean, mean),
                 running(old_variance, variance)}},
               {"batch_norm_grad",
                {in_format(dy, format), inputs[0], scale, mean.cast(f32), variance.cast(f32)},
                OP(b.batch_norm_grad(in[0], in[1], in[2], in[3], in[4], kEpsilon, format)),
                {dx, dscale.cast(f32), dbias.cast(f32)},
                {1e-5, 1e-5}},
           });
  }
  check(table);
}

TEST(NormalisationOpConformance, SoftmaxAndLayerNorm) {
  Random random;
  std::vector<OpCase> table = {{"no overflow",
                                {floats({3}, {1000, 1001, -INFINITY})},
                                OP(b.softmax(in[0])),
                                {floats({3}, {0.268941, 0.731059, 0})}},
                               {"no cancelling",
                                {floats({3}, {10000, 10001, 10002})},
                                OP(b.layer_norm(in[0])),
                                {floats({3}, {-1.224736, 0, 1.224736})}}};
  for (const DType t : {f16, f32, f64}) {
    const Tensor x = random.normal({2, 3, 17}, 1, t), scale = random.normal({51}, 1, t),
                 bias = random.normal({51}, 1, t);
    const auto softmax = [&](const Ints& i) {
      double total = 0;
      for (int64_t k = 0; k < 3; ++k) total += std::exp(at(x, {i[0], k, i[2]}));
      return std::exp(at(x, i)) / total;
    };
    const auto normalised = [&](const Ints& i) {
      double mean = 0, square = 0;
      for (int64_t k = 0; k < 51; ++k) {
        mean += x.at(i[0] * 51 + k).real() / 51;
        square += std::pow(x.at(i[0] * 51 + k).real(), 2) / 51;
      }
      const Ints own = {i[1] * 17 + i[2]};
      return (at(x, i) - mean) / std::sqrt(square - mean * mean + 0.01) * at(scale, own) +
             at(bias, own);
    };
    table.push_back({"softmax", {x}, OP(b.softmax(in[0], {1})), {tabulate(t, x.shape(), softmax)}});
    table.push_back({"layer_norm",
                     {x, scale, bias},
                     OP(b.layer_norm(in[0], in[1], in[2], 0.01, 1)),
                     {tabulate(t, x.shape(), normalised)}});
  }
  check(table);
}

double tent(double d) { return std::max(1 - std::abs(d), 0.0); }

/// Keys' kernel, with a = -0.75.
double cubic(double distance) {
  const double d = std::abs(distance);
  return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : d < 2 ? -0.75 * (((d - 5) * d + 8) * d - 4) : 0;
}

TEST(ResizeOpConformance, EachMode) {
  Random random;
  std::vector<OpCase> table;
  for (const DType t : {f32, i32}) {
    const Tensor x =
        t == f32 ? random.normal({1, 2, 7, 6}, 0.3) : random.integers({1, 2, 7, 6}, 0, 255, t);
    const Ints shape = {1, 2, 5, 17};
    const auto filtered = [&](double (*kernel)(double)) {
      return tabulate(t, shape, [&](const Ints& i) {
        const double y = (static_cast<double>(i[2]) + 0.5) * 7 / 5 - 0.5,
                     z = (static_cast<double>(i[3]) + 0.5) * 6 / 17 - 0.5;
        double sum = 0;
        for (int r = -3; r < 10; ++r) {
          for (int c = -3; c < 9; ++c)
            sum += kernel(r - y) * kernel(c - z) *
                   at(x, {0, i[1], std::clamp(r, 0, 6), std::clamp(c, 0, 5)});
        }
        return t == f32 ? sum : std::rint(sum);
      });
    };
    table.push_back(
        {"resize",
         {x},
         OP(b.resize(in[0], {5, 17}, "nearest"), b.resize(in[0], {5, 17}),
            b.resize(in[0], {5, 17}, "bicubic")),
         {tabulate(t, shape,
                   [&](const Ints& i) { return at(x, {0, i[1], i[2] * 7 / 5, i[3] * 6 / 17}); }),
          filtered(tent), filtered(cubic)}});
  }
  check(table);
}

TEST(ImageOp, MisuseIsAnError) {
  NetBuilder b;
  const Value x = b.create_input(f32, {1, 4, 5, 5}, "x"),
              w = b.create_input(f32, {4, 1, 3, 3}, "w");
  EXPECT_THAT([&] { b.conv2d(x, w); }, throws<ShapeError>("conv2d"));
  EXPECT_THAT([&] { b.conv2d(x, w, {1, 1}, {1, 1, 1}, {1, 1}, 4); }, throws<ShapeError>("pads"));
  EXPECT_THAT([&] { b.conv2d(x, w, {1, 1}, {0, 0}, {1, 1}, 4, "CHWN"); },
              throws<ShapeError>("NCHW, NHWC"));
  EXPECT_THAT([&] { b.depthwise_conv2d(x, w, {1, 1}, {0, 0}, {1, 1}, 2); },
              throws<ShapeError>("2 groups for 4"));
  EXPECT_THAT([&] { b.conv(w, x, {}, {}, {}, 4, "backward_data"); },
              throws<ShapeError>("output_shape"));
  EXPECT_THAT([&] { b.pool2d(x, "median", {2, 2}); }, throws<ShapeError>("max, avg"));
  EXPECT_THAT([&] { b.pool2d(x, "max", {6, 2}); }, throws<ShapeError>("does not fit"));
  EXPECT_THAT([&] { b.resize(x, {2}); }, throws<ShapeError>("height and width"));
}

}  // namespace
}  // namespace cinter::test
