#include "hlir/ops/scan.h"
#include "tests/support/op_table.h"

namespace cinter::test {
namespace {

using enum DType;
using Step = NetBuilder::Step;
using Results = NetBuilder::StepResults;

/// One number that every result of a scan goes into, each element in its own way.
Value loss_of(NetBuilder& b, const Values& results) {
  return b.sum(transformed(results, [&](const Value& x) { return b.reduce_sum(b.sin(x)); }));
}

Value loss_of(NetBuilder& b, Results results) {
  append(results.outputs, results.states);
  std::erase_if(results.outputs, [](const Value& x) { return !is_float(x.dtype()); });
  return loss_of(b, results.outputs);
}

class ScanGradientConformance : public testing::Test {
 protected:
  Tensor any(const Ints& shape) { return random_.normal(shape, 0.7, f64); }
  /// Four sequences, of which one is empty.
  Tensor ragged(int64_t width) { return any({8, width}).set_offsets({0, 3, 3, 4, 8}); }

  Random random_;
};

TEST_F(ScanGradientConformance, PaddlesGrus) {
  const auto layers = [](NetBuilder& b, const Values& in) -> Values {
    return {b.multi_gru(in[0], {in[1], in[2], in[3], in[3]}, {in[4], in[5], in[5], in[4]})};
  };
  check_gradients({
      {"gru", {ragged(6), any({2, 6}), any({1, 6})}, OP(b.gru(in[0], in[1], in[2]))},
      {"reverse, from a state",
       {ragged(3), any({3, 6}), any({2, 6}), any({4, 2})},
       OP(b.fusion_gru(in[0], in[1], in[2], {}, in[3], {.is_reverse = true, .origin_mode = true}))},
      {"two layers, both ways",
       {ragged(3), any({3, 6}), any({3, 6}), any({4, 6}), any({2, 6}), any({2, 6})},
       layers},
      {"second order",
       {ragged(6), any({2, 6})},
       OP(b.gradients({b.sin(b.gru(in[0], in[1]))}, {in[1]}))},
  });
}

TEST_F(ScanGradientConformance, PaddedLayers) {
  std::vector<OpCase> table;
  for (const auto& [mode, gates] : {std::pair("GRU", 3), {"LSTM", 4}, {"RNN_TANH", 1}}) {
    const int64_t rows = int64_t{2} * gates;
    std::vector inputs = {any({4, 3, 3}), Tensor::from({3}, Ints{2, 4, 0})};
    append(inputs, std::vector{any({rows, 3}), any({rows, 2}), any({rows, 3}), any({rows, 2})});
    for (int n = 0; n < 4; ++n) inputs.push_back(any({rows}));
    for (int n = 0; n < (gates == 4 ? 2 : 1); ++n) inputs.push_back(any({2, 3, 2}));
    for (const bool has_lengths : {false, true}) {
      const std::string name = mode;
      table.push_back({name, inputs,
                       OP(loss_of(b, b.rnn(in[0], name, {in.begin() + 2, in.begin() + 10},
                                           {in.begin() + 10, in.end()},
                                           has_lengths ? in[1] : Value(), 1, true)))});
    }
  }
  check_gradients(table);
}

TEST_F(ScanGradientConformance, CellsOfOnesOwn) {
  const Build normalised = [](NetBuilder& b, const Values& in) -> Values {
    const Step step = [&](const Values& rows, const Values& states) -> Results {
      const Value joined = b.matmul(b.concat({rows[0], states[0]}, 1), in[1]);
      const Values gates = b.split(b.layer_norm(joined, in[2]), {2, 1, 3}, 1);
      const Value next = b.multiply(b.softmax(gates[2]), b.reduce_max(gates[0], {1}, true));
      return {{next, states[0]}, {b.add(states[1], gates[1]), rows[0]}};
    };
    return {loss_of(b, b.scan({in[0]}, {in[3], in[3]}, step, true))};
  };
  const Build looks_up = [](NetBuilder& b, const Values& in) -> Values {
    const Step step = [&](const Values& rows, const Values& states) -> Results {
      const Value next = b.tanh(b.add(b.multiply(states[0], rows[0]), b.gather(in[1], states[1])));
      const Value edited = b.slice_assign(next, b.slice(rows[0], {1}, {0}, {1}), {1}, {1}, {2});
      return {{edited, b.add(states[1], b.fill_constant({}, 1, i64))}, {}};
    };
    const Values initial = {b.fill_constant({1, 2}, 0.5, f64), b.fill_constant({1}, 0, i64)};
    return {loss_of(b, b.scan({in[0]}, initial, step))};
  };
  const Build stateless = [](NetBuilder& b, const Values& in) -> Values {
    const Step step = [&](const Values& rows, const Values&) -> Results {
      return {{}, {b.multiply(b.tanh(rows[0]), in[1])}};
    };
    return b.scan({in[0]}, {}, step).outputs;
  };
  const Build state_space = [](NetBuilder& b, const Values& in) -> Values {
    const Step step = [&](const Values& rows, const Values& states) -> Results {
      const Value x = b.expand_dims(rows[0], {2}), c = b.expand_dims(rows[1], {1});
      const Value decay = b.sigmoid(b.multiply(x, in[2]));
      const Value next = b.add(b.multiply(decay, states[0]), b.multiply(x, c));
      return {{next}, {b.reduce_sum(b.multiply(next, c), {2})}};
    };
    return b.scan({in[0], in[1]}, {b.fill_constant({1, 33, 2}, 0, f64)}, step).outputs;
  };
  check_gradients({
      {"normalised", {ragged(2), any({5, 6}), any({6}), any({1, 3})}, normalised},
      {"looks up", {ragged(2), any({4, 2})}, looks_up},
      {"stateless", {ragged(2), any({2})}, stateless},
      {"state space", {ragged(33), ragged(2), any({33, 2})}, state_space},
      {"running product",
       {any({3, 4})},
       OP(hlir::running_total(lang::Combine::product, in[0], 1, lang::Direction::reverse))},
      {"the score of the best path",
       {any({2, 4, 3}), any({3, 3}), Tensor::from({2}, Ints{4, 2})},
       OP(b.viterbi_decode(in[0], in[1], in[2])[0])},
  });
}

int count(const std::string& text, const std::string& word) {
  int found = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++found;
  return found;
}

TEST(ScanGradients, TakeOneScanEachWayAndPackTheirWeightsOnce) {
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 64}, "x");
  const Values weights = {b.create_input(f32, {64, 192}, "wx"),
                          b.create_input(f32, {64, 192}, "wh")};
  const auto layer = [&](const Value& rows) { return b.fusion_gru(rows, weights[0], weights[1]); };
  const Value loss = loss_of(b, {layer(layer(x))});
  const Values found = b.gradients({loss}, weights);
  const Program program = b.build({{"loss", loss}, {"dwx", found[0]}, {"dwh", found[1]}});
  const std::string graph = explain(program, {}, "primitives");
  EXPECT_EQ(count(graph, "= scan ragged forward"), 2);
  EXPECT_EQ(count(graph, "= scan ragged reverse"), 2);

  // In the forward scan, every mention of the weight as it was given comes before the time loop.
  const std::string loops = explain(b.build({{"y", layer(x)}}), {}, "loops");
  const std::string scan = loops.substr(loops.find("_scan("));
  const size_t time_loop = scan.find("for t in");
  EXPECT_GT(count(scan.substr(0, time_loop), ".packed["), 0);
  EXPECT_GT(count(scan.substr(time_loop), ".packed["), 0);
  EXPECT_EQ(count(scan.substr(time_loop), "concat"), count(scan.substr(time_loop), ".packed["));
}

TEST(ScanGradients, ShareTheForwardScanThoughItsWeightsAreFoldedTwice) {
  Random random;
  NetBuilder b;
  const Value x = b.create_input(f32, {"rows", 48}, "x");
  const Value loss = loss_of(b, {b.gru(x, b.constant(random.weight({16, 48})))});
  const Program program = b.build({{"loss", loss}, {"dx", b.gradients({loss}, {x})[0]}});
  EXPECT_EQ(count(explain(program, {}, "primitives"), "= scan ragged forward"), 1);
}

}  // namespace
}  // namespace cinter::test
