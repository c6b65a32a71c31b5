// Recurrences with a wide elementwise state, which run by blocks of channels.
#include <cmath>

#include "runtime/support.h"
#include "tests/support/op_table.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;
using Results = NetBuilder::StepResults;

constexpr int64_t kWidth = 24, kStates = 5;
/// An empty sequence, and one of more than two chunks.
const Ints kOffsets = {0, 1, 1, 201, 210};

bool goes_by_channels(const Program& program) {
  return explain(program, options(), "plan").find("[block < ") != std::string::npos;
}

/// Calls `visit` with each sequence's number and each of its rows, in the order of the scan.
void for_each_step(bool reverse, const std::function<void(int64_t, int64_t)>& visit) {
  for (int64_t s = 0; s + 1 < std::ssize(kOffsets); ++s) {
    for (int64_t row = kOffsets[s]; row < kOffsets[s + 1]; ++row)
      visit(s, reverse ? kOffsets[s] + kOffsets[s + 1] - 1 - row : row);
  }
}

/// The layer of "Were RNNs All We Needed?", with one product for its gate and its candidate.
Results min_gru(NetBuilder& b, const Value& x, const Value& weight, const Value& start,
                bool reverse = false) {
  const auto step = [&](const Values& rows, const Values& states) -> Results {
    const Values both = b.split(b.matmul(rows[0], weight), {2}, 1);
    const Value next =
        b.add(states[0], b.multiply(b.sigmoid(both[0]), b.subtract(both[1], states[0])));
    return {{next}, {next}};
  };
  return b.scan({x}, {start}, step, reverse);
}

/// Mamba's. With `is_expanded`, what each step multiplies and adds is spelled out before the scan.
Results selective_scan(NetBuilder& b, const Value& x, const Value& rates, const Value& projection,
                       bool is_expanded) {
  const auto terms = [&](const Value& u) -> Values {
    const Values both = b.split(b.expand_dims(b.matmul(u, projection), {1}), {2}, 2);
    const Value column = b.expand_dims(u, {2}), delta = b.softplus(column);
    return {b.exp(b.multiply(delta, rates)), b.multiply(b.multiply(delta, column), both[0]),
            both[1]};
  };
  const auto step = [&](const Values& rows, const Values& states) -> Results {
    const Values in = is_expanded ? rows : terms(rows[0]);
    const Value next = b.add(b.multiply(in[0], states[0]), in[1]);
    return {{next}, {b.reduce_sum(b.multiply(next, in[2]), {2})}};
  };
  const Value start = b.fill_constant({1, rates.dim(0), rates.dim(1)}, 0, f32);
  return b.scan(is_expanded ? terms(x) : Values{x}, {start}, step);
}

TEST(LinearScanConformance, MinGruMatchesPlainLoops) {
  Random random;
  for (const auto& [units, reverse, is_given] :
       {std::tuple(64, false, false), {67, true, true}, {203, false, true}, {300, true, false}}) {
    SCOPED_TRACE(units);
    const Tensor x = random.normal({kOffsets.back(), kWidth}).set_offsets(kOffsets);
    const Tensor weight = random.weight({kWidth, int64_t{2} * units});
    Tensors inputs = {{"x", x}, {"start", random.normal({4, units})}};
    if (is_given) inputs["w"] = weight;
    NetBuilder b;
    const auto [last, all] = min_gru(b, b.create_input(f32, {"rows", kWidth}, "x"),
                                     is_given ? input_like(b, weight, "w") : b.constant(weight),
                                     b.create_input(f32, {"batch", units}, "start"), reverse);
    const Program program = b.build({{"last", last[0]}, {"all", all[0]}});
    EXPECT_TRUE(goes_by_channels(program));

    const Tensor products = reference_product(x, weight);
    Reals h = reals_of(inputs["start"]), expected(x.shape()[0] * units);
    for_each_step(reverse, [&, n = units](int64_t s, int64_t row) {
      for (int64_t j = 0; j < n; ++j) {
        double& state = h[s * n + j];
        state += logistic(at(products, {row, j})) * (at(products, {row, n + j}) - state);
        expected[row * n + j] = state;
      }
    });
    const Tensors got = compile(program, options()).run(inputs);
    EXPECT_TRUE(close(got.at("all"), expected));
    EXPECT_TRUE(close(got.at("last"), h));
  }
}

TEST(LinearScanConformance, TheSelectiveScanMatchesPlainLoops) {
  Random random;
  for (const auto& [units, is_expanded] : {std::pair(40, false), {150, true}, {150, false}}) {
    SCOPED_TRACE(units);
    const Tensor x = random.normal({kOffsets.back(), units}).set_offsets(kOffsets);
    const Tensor rates = random.uniform({units, kStates}, -2, -0.5);
    const Tensor projection = random.weight({units, 2 * kStates});
    NetBuilder b;
    const auto [last, all] = selective_scan(b, b.create_input(f32, {"rows", units}, "x"),
                                            b.constant(rates), b.constant(projection), is_expanded);
    const Program program = b.build({{"last", last[0]}, {"all", all[0]}});
    EXPECT_TRUE(goes_by_channels(program));

    const Tensor products = reference_product(x, projection);
    Reals h(4 * rates.size()), expected(x.size());
    for_each_step(false, [&, n = units](int64_t s, int64_t row) {
      for_each_position(rates.shape(), [&](const Ints& i) {
        const double u = at(x, {row, i[0]}), delta = std::log1p(std::exp(u));
        double& state = h[(s * n + i[0]) * kStates + i[1]];
        state = std::exp(delta * at(rates, i)) * state + delta * u * at(products, {row, i[1]});
        expected[row * n + i[0]] += state * at(products, {row, kStates + i[1]});
      });
    });
    const Tensors got = compile(program, options()).run({{"x", x}});
    EXPECT_TRUE(close(got.at("all"), expected, 1e-4));
    EXPECT_TRUE(close(got.at("last"), h, 1e-4));
  }
}

TEST(LinearScans, StoreNoTensorOfTimeByState) {
  constexpr int64_t kUnits = 256, kSteps = 1000;
  Random random;
  const auto floats_per_step = [&](const std::function<Results(NetBuilder&, const Value&)>& layer) {
    NetBuilder b;
    const auto [last, all] = layer(b, b.create_input(f32, {"rows", kUnits}, "x"));
    Context context(compile(b.build({{"last", last[0]}, {"all", all[0]}}), {.threads = 1}));
    const auto bytes_for = [&](int64_t steps) {
      Tensors outputs;
      context.run({{"x", random.normal({steps, kUnits})}}, outputs);
      return context.workspace_bytes();
    };
    const int64_t before = bytes_for(kSteps);
    return (bytes_for(2 * kSteps) - before) / kSteps / size_of(f32);
  };
  EXPECT_LE(floats_per_step([&](NetBuilder& b, const Value& x) {
              return min_gru(b, x, b.constant(random.weight({kUnits, 2 * kUnits})),
                             b.fill_constant({1, kUnits}, 0, f32));
            }),
            16);
  for (const bool is_expanded : {false, true}) {
    // A few rows as wide as the input, where the state is 16 times that.
    EXPECT_LE(floats_per_step([&](NetBuilder& b, const Value& x) {
                return selective_scan(b, x, b.constant(random.uniform({kUnits, 16}, -2, -1)),
                                      b.constant(random.weight({kUnits, 32})), is_expanded);
              }),
              3 * kUnits);
  }
}

TEST(LinearScans, AStateWhoseChannelsMeetTakesTheUsualWay) {
  const auto program_with = [](const std::function<Value(NetBuilder&, const Value&)>& mix) {
    NetBuilder b;
    const auto step = [&](const Values& rows, const Values& states) -> Results {
      return {{b.add(rows[0], mix(b, states[0]))}, {}};
    };
    const Value x = b.create_input(f32, {"rows", 64}, "x");
    return b.build({{"y", b.scan({x}, {b.fill_constant({1, 64}, 0, f32)}, step).states[0]}});
  };
  EXPECT_TRUE(goes_by_channels(program_with([](auto& b, const Value& h) { return b.tanh(h); })));
  EXPECT_FALSE(
      goes_by_channels(program_with([](auto& b, const Value& h) { return b.softmax(h); })));
  EXPECT_FALSE(
      goes_by_channels(program_with([](auto& b, const Value& h) { return b.flip(h, {1}); })));
}

}  // namespace
}  // namespace cinter::test
