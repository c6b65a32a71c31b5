#include <cmath>

#include "tests/support/pass_check.h"

namespace cinter::test {
namespace {

/// A 1x2 convolution from one channel to two, and a batch norm.
struct Layer {
  Tensor weight = floats({2, 1, 1, 2}, {0.5, -1, 2, 0.25});
  Tensor scale = floats({2}, {1.5, -0.5}), bias = floats({2}, {0.1, -0.2});
  Tensor mean = floats({2}, {-0.3, 0.7}), variance = floats({2}, {4, 0.25});
  NetBuilder b;
  Value product = b.conv2d(b.create_input(DType::f32, {1, 1, 1, 20}, "x"), b.constant(weight));

  Value normalised(const Value& factor) {
    return b.batch_norm(product, factor, b.constant(bias), b.constant(mean), b.constant(variance),
                        1e-3, 0.9, "NCHW", true)[0];
  }
};

TEST(ConvBnFusePassConformance, FoldsTheNormIntoTheWeights) {
  Layer layer;
  const Tensor x = Random().normal({1, 1, 1, 20});
  Reals expected;
  for (int64_t c = 0; c < 2; ++c) {
    for (int64_t at = 0; at < 19; ++at) {
      const double sum = x.at(at).real() * layer.weight.at(2 * c).real() +
                         x.at(at + 1).real() * layer.weight.at(2 * c + 1).real();
      const double centred =
          (sum - layer.mean.at(c).real()) / std::sqrt(layer.variance.at(c).real() + 1e-3);
      expected.push_back(centred * layer.scale.at(c).real() + layer.bias.at(c).real());
    }
  }
  const Program program = layer.b.build({{"y", layer.normalised(layer.b.constant(layer.scale))}});
  EXPECT_TRUE(fuses_to({"conv"}, {"conv_bn_fuse_pass"}, program, {{"x", x}},
                       {{"y", Tensor::from({1, 2, 1, 19}, expected)}}));
}

TEST(ConvBnFusePass, Declines) {
  Layer layer;
  const Value fixed = layer.normalised(layer.b.constant(layer.scale));
  EXPECT_TRUE(declines("another reader", {"conv_bn_fuse_pass"},
                       layer.b.build({{"y", fixed}, {"raw", layer.product}})));
  const Value fed = layer.normalised(layer.b.create_input(DType::f32, {2}, "scale"));
  EXPECT_TRUE(declines("not constants", {"conv_bn_fuse_pass"}, layer.b.build({{"y", fed}})));
}

}  // namespace
}  // namespace cinter::test
