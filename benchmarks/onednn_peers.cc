#include <omp.h>

#include "backends/onednn/versions.h"
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;
using Arguments = std::unordered_map<int, memory>;

const dnnl::engine kCpu(dnnl::engine::kind::cpu, 0);

memory::desc floats(const memory::dims& dims, Tag layout) {
  return {dims, memory::data_type::f32, layout};
}

/// The values are random, so their layout does not matter.
memory filled(const memory::desc& description, int64_t fan_in = 1) {
  memory result(description, kCpu);
  const Tensor values =
      random_tensor({static_cast<int64_t>(description.get_size() / sizeof(float))}, fan_in);
  std::ranges::copy(values.values<float>(), static_cast<float*>(result.get_data_handle()));
  return result;
}

dnnl::primitive_attr with_own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

Call calls_of(const dnnl::primitive_desc& description, Arguments arguments, int threads) {
  arguments[DNNL_ARG_SCRATCHPAD] = memory(description.scratchpad_desc(), kCpu);
  return [primitive = dnnl::primitive(description), arguments, threads,
          stream = dnnl::stream(kCpu)]() mutable {
    omp_set_num_threads(threads);
    primitive.execute(stream, arguments);
    stream.wait();
  };
}

template <class Gru>
Call gru_layer(const GruSize& size, int64_t width, int threads) {
  const int64_t d = size.directions, h = size.hidden;
  const auto way = d == 2 ? dnnl::rnn_direction::bidirectional_concat
                          : dnnl::rnn_direction::unidirectional_left2right;
  const memory::desc x = floats({size.steps, 1, width}, Tag::tnc),
                     y = floats({size.steps, 1, d * h}, Tag::tnc);
  const memory::desc wx = floats({1, d, width, 3, h}, Tag::any),
                     wh = floats({1, d, h, 3, h}, Tag::any);
  const memory::desc bias = floats({1, d, size.reset_after_product ? 4 : 3, h}, Tag::ldgo), none;
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR >= 3
  const typename Gru::primitive_desc description(kCpu, kInference, way, x, none, wx, wh, bias, y,
                                                 none, with_own_scratchpad());
#else
  const typename Gru::primitive_desc description({kInference, way, x, none, wx, wh, bias, y, none},
                                                 with_own_scratchpad(), kCpu);
#endif
  return calls_of(description,
                  {{DNNL_ARG_SRC_LAYER, filled(x)},
                   {DNNL_ARG_WEIGHTS_LAYER, filled(description.weights_layer_desc(), width)},
                   {DNNL_ARG_WEIGHTS_ITER, filled(description.weights_iter_desc(), h)},
                   {DNNL_ARG_BIAS, filled(bias, h)},
                   {DNNL_ARG_DST_LAYER, filled(y)}},
                  threads);
}

}  // namespace

Call onednn_fc_mish(const FcSize& size, int threads) {
  omp_set_num_threads(threads);
  dnnl::post_ops mish;
  backends::append_activation(mish, dnnl::algorithm::eltwise_mish);
  dnnl::primitive_attr attributes = with_own_scratchpad();
  attributes.set_post_ops(mish);
  const auto description = backends::describe_matmul(
      kCpu, floats({size.rows, size.inner}, Tag::ab), floats({size.inner, size.columns}, Tag::any),
      floats({1, size.columns}, Tag::ab), floats({size.rows, size.columns}, Tag::ab), attributes);
  return calls_of(description,
                  {{DNNL_ARG_SRC, filled(description.src_desc())},
                   {DNNL_ARG_WEIGHTS, filled(description.weights_desc(), size.inner)},
                   {DNNL_ARG_BIAS, filled(description.bias_desc(), size.inner)},
                   {DNNL_ARG_DST, filled(description.dst_desc())}},
                  threads);
}

Call onednn_conv(const ConvSize& size, int threads) {
  omp_set_num_threads(threads);
  const auto any = [](memory::dims dims, const memory::dims& spatial) {
    dims.insert(dims.end(), spatial.begin(), spatial.end());
    return floats(dims, Tag::any);
  };
  const memory::desc x = any({1, size.in}, size.pair(size.side, 1)),
                     y = any({1, size.out}, size.pair(size.side / size.stride, 1));
  const memory::desc weights =
      any(size.groups == 1 ? memory::dims{size.out, size.in} : memory::dims{size.groups, 1, 1},
          size.pair(size.taps, 1));
  const memory::dims strides = size.pair(size.stride, 1), gaps = size.pair(size.dilation - 1, 0);
  constexpr auto kInference = dnnl::prop_kind::forward_inference;
  constexpr auto kBest = dnnl::algorithm::convolution_auto;
#if DNNL_VERSION_MAJOR >= 3
  const dnnl::convolution_forward::primitive_desc description(kCpu, kInference, kBest, x, weights,
                                                              y, strides, gaps, size.pads(),
                                                              size.pads(), with_own_scratchpad());
#else
  const dnnl::convolution_forward::primitive_desc description(
      {kInference, kBest, x, weights, y, strides, gaps, size.pads(), size.pads()},
      with_own_scratchpad(), kCpu);
#endif
  return calls_of(description,
                  {{DNNL_ARG_SRC, filled(description.src_desc())},
                   {DNNL_ARG_WEIGHTS, filled(description.weights_desc(), size.in)},
                   {DNNL_ARG_DST, filled(description.dst_desc())}},
                  threads);
}

Call onednn_gru(const GruSize& size, int threads) {
  omp_set_num_threads(threads);
  const auto make_layer =
      size.reset_after_product ? gru_layer<dnnl::lbr_gru_forward> : gru_layer<dnnl::gru_forward>;
  std::vector<Call> layers = {make_layer(size, size.width, threads)};
  while (std::ssize(layers) < size.layers)
    layers.push_back(make_layer(size, size.directions * size.hidden, threads));
  return [layers] {
    for (const Call& layer : layers) layer();
  };
}

}  // namespace cinter::bench
