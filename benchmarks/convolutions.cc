// Generated convolutions against oneDNN's, each in the layout that it keeps through a network.
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

Call conv_runs(const ConvSize& size, int threads) {
  const std::vector<int64_t> image = size.pair(size.side, 1), taps = size.pair(size.taps, 1);
  const std::vector<int64_t> pads = size.pads();
  // Inside a network, the layer before writes the padded form.
  const Tensor x = random_tensor({1, image[0] + 2 * pads[0], image[1] + 2 * pads[1], size.in});
  NetBuilder net;
  const Value y = net.conv2d(
      net.create_input(DType::f32, {x.shape().begin(), x.shape().end()}, "x"),
      net.constant(random_tensor({size.out, size.in / size.groups, taps[0], taps[1]}, size.in)),
      size.pair(size.stride, 1), {0, 0}, size.pair(size.dilation, 1), size.groups, "NHWC");
  return runs_of(net.build({{"y", y}}), {.threads = threads}, x);
}

[[maybe_unused]] const bool kAdded = [] {
  for (const int threads : {1, 2}) {
    for (const ConvSize& size :
         {ConvSize{"3x3, 64 channels, 56x56", 56, 64, 64, 3},
          {"3x3, 256 channels, 14x14", 14, 256, 256, 3},
          {"3x3 by 2, 3 to 16 channels, 224x224", 224, 3, 16, 3, 2},
          {"3x3 by 2, 64 to 128 channels, 56x56", 56, 64, 128, 3, 2},
          {"1x1, 96 to 192 channels, 40x40", 40, 96, 192, 1},
          {"depthwise 3x3, 96 channels, 80x80", 80, 96, 96, 3, 1, 96},
          {"depthwise 5x5, 96 channels, 80x80", 80, 96, 96, 5, 1, 96},
          {"7 taps, 64 channels, 8,000", 8000, 64, 64, 7, 1, 1, 1, true},
          {"7 taps 5 apart, 64 channels, 8,000", 8000, 64, 64, 7, 1, 1, 5, true}}) {
      const std::string name = std::string("conv/") + size.name;
      add(name + "/cinter", threads, 0, [=] { return conv_runs(size, threads); });
      add(name + "/onednn", threads, 0, [=] { return onednn_conv(size, threads); });
    }
  }
  return true;
}();

}  // namespace
}  // namespace cinter::bench
