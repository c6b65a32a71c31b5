// A bidirectional GRU tagger, built from unfused operators and run on a ragged batch.
#include <algorithm>
#include <chrono>

#include "example.h"

namespace {

using cinter::Tensor;
using cinter::Value;
using example::random_matrix;
using example::times;
using example::Vector;

constexpr int64_t kWords = 1000, kWidth = 64, kHidden = 64, kTags = 9;

struct Layer {
  bool reverse;
  Tensor input = random_matrix(kWidth, 3 * kHidden);
  Tensor bias = random_matrix(1, 3 * kHidden);
  /// An [H, 2H] block for the update and reset gates, and then an [H, H] block for the candidate.
  Tensor recurrent = random_matrix(kHidden, 3 * kHidden);
};

struct Weights {
  Tensor table = random_matrix(kWords, kWidth);
  std::vector<Layer> directions = {{false}, {true}};
  Tensor output = random_matrix(2 * kHidden, kTags);
  Tensor bias = random_matrix(1, kTags);
};

cinter::Program build(const Weights& weights) {
  cinter::NetBuilder net("tagger");
  const Value words = net.create_input(cinter::DType::i64, {"words"}, "words");
  const Value x = net.lookup_table_v2(net.constant(weights.table), words);
  cinter::Values states;
  for (const Layer& layer : weights.directions) {
    const Value projected =
        net.add(net.mul(x, net.constant(layer.input)), net.constant(layer.bias));
    states.push_back(
        net.gru(projected, net.constant(layer.recurrent), {}, {}, {.is_reverse = layer.reverse}));
  }
  const Value product = net.mul(net.concat(states, 1), net.constant(weights.output));
  return net.build({{"scores", net.add(product, net.constant(weights.bias))}});
}

Vector gru_step(const Layer& layer, const Vector& x, Vector h) {
  const auto blocks = layer.recurrent.values<float>();
  const Vector in = times(x, layer.input), bias = example::row_of(layer.bias, 0);
  Vector gates = times(h, blocks.first(2 * kHidden * kHidden)), reset = h;
  for (int64_t j = 0; j < 2 * kHidden; ++j)
    gates[j] = example::logistic(gates[j] + in[j] + bias[j]);
  for (int64_t j = 0; j < kHidden; ++j) reset[j] *= gates[kHidden + j];
  const Vector product = times(reset, blocks.last(kHidden * kHidden));
  for (int64_t j = 0; j < kHidden; ++j) {
    h[j] += gates[j] * (std::tanh(product[j] + in[2 * kHidden + j] + bias[2 * kHidden + j]) - h[j]);
  }
  return h;
}

std::vector<Vector> expected_scores(const Weights& weights, const Tensor& words) {
  std::vector<Vector> rows(words.size());
  const std::vector<int64_t>& offsets = words.offsets();
  for (const Layer& layer : weights.directions) {
    for (size_t s = 0; s + 1 < offsets.size(); ++s) {
      Vector h(kHidden);
      for (int64_t t = offsets[s]; t < offsets[s + 1]; ++t) {
        const int64_t row = layer.reverse ? offsets[s] + offsets[s + 1] - 1 - t : t;
        h = gru_step(layer, example::row_of(weights.table, words.at(row).integer()), h);
        rows[row].insert(rows[row].end(), h.begin(), h.end());
      }
    }
  }
  for (Vector& row : rows) {
    row = times(row, weights.output);
    for (int64_t j = 0; j < kTags; ++j) row[j] += weights.bias.at(j).real();
  }
  return rows;
}

void print_ops(const char* title, const cinter::Model& model) {
  std::printf("%s", title);
  for (const std::string& op : model.ops()) std::printf(" %s", op.c_str());
  std::printf("\n");
}

double median_microseconds(cinter::Context& context, const cinter::Tensors& inputs,
                           cinter::Tensors& outputs) {
  std::vector<double> times(501);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    context.run(inputs, outputs);
    time =
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace

int main() {
  const Weights weights;
  const cinter::Program program = build(weights);
  const cinter::Model model = cinter::compile(program);
  print_ops("as built:", cinter::compile(program, {.passes = std::vector<std::string>{}}));
  print_ops("fused:   ", model);

  // Four sentences, one of them empty, stacked without padding.
  Tensor words(cinter::DType::i64, {48});
  for (int64_t n = 0; n < words.size(); ++n) words.set(n, n * 37 % kWords);
  words.set_offsets({0, 7, 7, 36, 48});

  cinter::Context context(model);
  cinter::Tensors outputs;
  const double microseconds = median_microseconds(context, {{"words", words}}, outputs);
  std::printf("4 sentences of 7, 0, 29 and 12 words -> %s in %.1f us, on up to %d threads\n",
              outputs.at("scores").str().c_str(), microseconds, context.threads());
  return example::report_error(outputs.at("scores"), expected_scores(weights, words));
}
