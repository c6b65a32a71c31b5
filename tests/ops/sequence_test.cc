#include <cmath>
#include <numeric>

#include "runtime/support.h"
#include "tests/support/op_table.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;

Reals affine(const Tensor& weight, const Reals& x, const Tensor& bias) {
  Reals sums = reals_of(bias);
  for_each_position(weight.shape(), [&](const Ints& i) { sums[i[0]] += at(weight, i) * x[i[1]]; });
  return sums;
}

/// From the projections of the input and of `h`, to the next `h` and `c`.
void step(const std::string& mode, const Reals& a, const Reals& b, Reals& h, Reals& c) {
  const size_t size = h.size();
  for (size_t j = 0; j < size; ++j) {
    const auto gate = [&](size_t n) { return a[n * size + j] + b[n * size + j]; };
    if (mode == "GRU") {
      const double keep = logistic(gate(1));
      h[j] = keep * h[j] +
             (1 - keep) * std::tanh(a[2 * size + j] + logistic(gate(0)) * b[2 * size + j]);
    } else if (mode == "LSTM") {
      c[j] = logistic(gate(1)) * c[j] + logistic(gate(0)) * std::tanh(gate(2));
      h[j] = logistic(gate(3)) * std::tanh(c[j]);
    } else {
      h[j] = mode == "RNN_TANH" ? std::tanh(gate(0)) : std::max(gate(0), 0.0);
    }
  }
}

Reals row_of(const Tensor& x, int64_t i, int64_t j) {
  return reals_of(
      tabulate(f64, {x.shape()[2]}, [&](const Ints& k) { return at(x, {i, j, k[0]}); }));
}

void set_row(Tensor& x, const Ints& start, const Reals& values) {
  for (int64_t k = 0; k < std::ssize(values); ++k)
    x.set(offset_in(x.shape(), start) + k, values[k]);
}

/// Without `given_lengths`, there is no initial state either.
OpCase rnn_case(const std::string& mode, int64_t layers, int64_t directions,
                const Ints& given_lengths) {
  constexpr int64_t kSteps = 5, kBatch = 4, kWidth = 6, kHidden = 17;
  Random random;
  const int64_t cells = layers * directions, rows = kHidden * (mode == "GRU"    ? 3
                                                               : mode == "LSTM" ? 4
                                                                                : 1);
  const bool plain = given_lengths.empty();
  const Ints lengths = plain ? Ints(kBatch, kSteps) : given_lengths;
  std::vector<Tensor> weights;
  for (int64_t k = 0; k < cells; ++k) {
    weights.push_back(random.normal({rows, k < directions ? kWidth : directions * kHidden}, 0.25));
    weights.push_back(random.normal({rows, kHidden}, 0.25));
  }
  for (int64_t k = 0; k < 2 * cells; ++k) weights.push_back(random.normal({rows}, 0.5));
  const auto state = [&] {
    return plain ? Tensor(f32, {cells, kBatch, kHidden}) : random.normal({cells, kBatch, kHidden});
  };
  const std::vector inputs = {random.normal({kSteps, kBatch, kWidth}),
                              Tensor::from({kBatch}, lengths).cast(i32), state(), state()};

  Tensor x = inputs[0], last_h = inputs[2].clone(), last_c = inputs[3].clone();
  for (int64_t layer = 0; layer < layers; ++layer) {
    Tensor out(f64, {kSteps, kBatch, directions * kHidden});
    for_each_position({directions, kBatch}, [&](const Ints& which) {
      const int64_t k = layer * directions + which[0], n = which[1];
      Reals h = row_of(inputs[2], k, n), c = row_of(inputs[3], k, n);
      for (int64_t done = 0; done < lengths[n]; ++done) {
        const int64_t t = which[0] == 0 ? done : lengths[n] - 1 - done;
        step(mode, affine(weights[2 * k], row_of(x, t, n), weights[2 * (cells + k)]),
             affine(weights[2 * k + 1], h, weights[2 * (cells + k) + 1]), h, c);
        set_row(out, {t, n, which[0] * kHidden}, h);
      }
      set_row(last_h, {k, n, 0}, h);
      set_row(last_c, {k, n, 0}, c);
    });
    x = out;
  }
  const Build build = [=](NetBuilder& b, const Values& in) {
    const Values list = transformed(weights, [&](const Tensor& w) { return b.constant(w); });
    const Values states(in.begin() + 2, in.begin() + (plain ? 2 : mode == "LSTM" ? 4 : 3));
    const Value counts = plain ? Value() : in[1];
    return mode == "LSTM" ? b.lstm(in[0], list, states, counts, layers, directions == 2)
                          : b.rnn(in[0], mode, list, states, counts, layers, directions == 2);
  };
  std::vector expected = {x.cast(f32), last_h};
  if (mode == "LSTM") expected.push_back(last_c);
  return {mode, inputs, build, expected, {1e-5, 1e-5}};
}

TEST(RnnOpConformance, EachMode) {
  check({rnn_case("GRU", 2, 2, {2, 5, 0, 1}), rnn_case("GRU", 1, 1, {}),
         rnn_case("LSTM", 2, 2, {3, 0, 5, 1}), rnn_case("LSTM", 1, 2, {}),
         rnn_case("RNN_TANH", 1, 2, {1, 4, 4, 2}), rnn_case("RNN_RELU", 2, 1, {})});
}

TEST(RnnOp, ALengthOutsideTheTimeAxisFailsTheRun) {
  const OpCase row = rnn_case("GRU", 1, 1, {1, 1, 1, 1});
  NetBuilder b;
  const Values in = {b.constant(row.inputs[0]), input_like(b, row.inputs[1], "lengths"),
                     b.constant(row.inputs[2])};
  const Model model = compile(b.build({{"y", row.build(b, in)[0]}}));
  for (const double bad : {-1, 6}) {
    const Tensors inputs = {{"lengths", tensor_of(i32, {4}, {1, bad, 1, 1})}};
    EXPECT_THAT([&] { model.run(inputs); }, throws<InputError>("length"));
  }
}

struct Path {
  Ints tags;
  double score = -INFINITY;
};

/// Tries every path. The transitions start at row `first` of `scores`, and a row of -1 is none.
Path best_path(const Tensor& emissions, int64_t sequence, int64_t length, const Tensor& scores,
               int64_t first, int64_t start_row, int64_t end_row) {
  Path best;
  if (length == 0) return best;
  for_each_position(Ints(length, scores.shape()[1]), [&](const Ints& tags) {
    double score = start_row < 0
                       ? 0
                       : at(scores, {start_row, tags.front()}) + at(scores, {end_row, tags.back()});
    for (int64_t t = 0; t < length; ++t)
      score += at(emissions, {sequence, t, tags[t]}) +
               (t > 0 ? at(scores, {first + tags[t - 1], tags[t]}) : 0);
    if (score > best.score) best = {tags, score};
  });
  return best;
}

Tensor padded(const std::vector<Path>& paths, int64_t steps) {
  return tabulate(i64, {std::ssize(paths), steps}, [&](const Ints& i) {
    return i[1] < std::ssize(paths[i[0]].tags) ? paths[i[0]].tags[i[1]] : 0;
  });
}

TEST(DecodingOpConformance, FindsTheBestOfAllPaths) {
  Random random;
  const Tensor emissions = random.normal({4, 5, 5}), square = random.normal({5, 5}),
               crf = random.normal({7, 5});
  const auto decode = [&](const Ints& lengths, const Tensor& scores, int64_t first, int64_t start,
                          int64_t end) {
    std::vector<Path> paths;
    for (int64_t n = 0; n < 4; ++n)
      paths.push_back(best_path(emissions, n, lengths[n], scores, first, start, end));
    return paths;
  };
  const Ints lengths = {3, 0, 4, 1}, nonempty = {3, 2, 4, 1};
  const std::vector<Path> paths = decode(lengths, crf, 2, 0, 1);
  const Tensor tags = padded(paths, 5), labels = random.integers({4, 5}, 0, 2);
  Ints rows, offsets = {0};
  for (int64_t n = 0; n < 4; ++n) {
    for (int64_t t = 0; t < lengths[n]; ++t) rows.push_back(n * 5 + t);
    offsets.push_back(std::ssize(rows));
  }
  std::vector<OpCase> table = {
      {"padded",
       {emissions, crf, Tensor::from({4}, lengths), labels},
       OP(b.crf_decoding(in[0], in[1], {}, in[2]), b.crf_decoding(in[0], in[1], in[3], in[2])),
       {tags, tabulate(i64, {4, 5},
                       [&](const Ints& i) {
                         return i[1] < lengths[i[0]] && at(tags, i) == at(labels, i);
                       })}},
      {"ties",
       {Tensor(f32, {2, 3}), Tensor(f32, {5, 3})},
       OP(b.crf_decoding(in[0], in[1])),
       {Tensor(i64, {2, 1})}}};
  for (const bool ends : {true, false}) {
    const std::vector<Path> best = decode(nonempty, square, 0, ends ? 4 : -1, 3);
    table.push_back({"viterbi_decode",
                     {emissions, square, Tensor::from({4}, nonempty)},
                     OP(b.viterbi_decode(in[0], in[1], in[2], ends)),
                     {floats({4}, transformed(best, [](const Path& path) { return path.score; })),
                      padded(best, 4)}});
  }
  check(table);

  Tensor packed =
      tabulate(f32, {8, 5}, [&](const Ints& i) { return emissions.at(rows[i[0]] * 5 + i[1]); });
  check({{"ragged",
          {packed.set_offsets(offsets), crf},
          OP(b.crf_decoding(in[0], in[1])),
          {tabulate(i64, {8, 1}, [&](const Ints& i) { return tags.at(rows[i[0]]); })}}});
}

TEST(SequencePoolOpConformance, GivesEmptySequencesThePadValue) {
  const Ints offsets = {0, 0, 2, 2, 7, 8, 8};
  const Tensor x = Random().integers({8, 17}, -9, -5, f32).set_offsets(offsets);
  using Pool = std::function<double(const Reals& column, int64_t first_row)>;
  const auto pooled = [&](DType dtype, double empty, const Pool& pool) {
    return tabulate(dtype, {6, 17}, [&](const Ints& i) {
      Reals column;
      for (int64_t row = offsets[i[0]]; row < offsets[i[0] + 1]; ++row)
        column.push_back(at(x, {row, i[1]}));
      return column.empty() ? empty : pool(column, offsets[i[0]]);
    });
  };
  const auto sum_over = [&](double power) {
    return pooled(f32, 3, [=](const Reals& v, int64_t) {
      return std::accumulate(v.begin(), v.end(), 0.0) / std::pow(v.size(), power);
    });
  };
  const Build build = [](NetBuilder& b, const Values& in) {
    Values results = {b.sequence_max_index(in[0])};
    for (const char* type : {"SUM", "SQRT", "AVERAGE", "MAX", "FIRST", "LAST"})
      results.push_back(b.sequence_pool(in[0], type, 3));
    return results;
  };
  check({{"sequence_pool",
          {x},
          build,
          {pooled(i32, -1,
                  [](const Reals& v, int64_t row) {
                    return row + (std::ranges::max_element(v) - v.begin());
                  }),
           sum_over(0), sum_over(0.5), sum_over(1),
           pooled(f32, 3, [](const Reals& v, int64_t) { return std::ranges::max(v); }),
           pooled(f32, 3, [](const Reals& v, int64_t) { return v.front(); }),
           pooled(f32, 3, [](const Reals& v, int64_t) { return v.back(); })}}});
}

}  // namespace
}  // namespace cinter::test
