// Which values are ragged, and batches of many sequences.
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

constexpr DType kFloat = DType::f32;

Tensor column(const Reals& values, const Ints& offsets = {}) {
  return floats({std::ssize(values), 1}, values).set_offsets(offsets);
}

class RaggedConformance : public testing::Test {
 protected:
  Tensors run(const std::vector<std::pair<std::string, Value>>& outputs, const Tensors& inputs) {
    return compile(b.build(outputs), options()).run(inputs);
  }
  Value sums(const Value& rows) { return b.sequence_pool(rows, "SUM"); }

  NetBuilder b;
  const Value first = b.create_input(kFloat, {"rows", 1}, "first");
  const Value second = b.create_input(kFloat, {"rows", 1}, "second");
  const Tensor dense = column({1, -1, 2});
  const Tensor two_and_one = column({10, 20, -30}, {0, 2, 3});
  const Tensor one_and_two = column({1, -2, 4}, {0, 1, 3});
};

TEST_F(RaggedConformance, EitherOperandMayBringTheOffsets) {
  const Value product = b.multiply(first, second);
  const Model model = compile(b.build({{"sums", sums(product)}, {"product", product}}), options());
  for (const auto& [x, y] : {std::pair(dense, two_and_one), std::pair(two_and_one, dense)}) {
    const Tensors got = model.run({{"first", x}, {"second", y}});
    EXPECT_TRUE(close(got.at("sums"), Reals{-10, -60}));
    EXPECT_EQ(got.at("product").offsets(), two_and_one.offsets());
  }
  const Tensors got = model.run({{"first", dense}, {"second", dense}});
  EXPECT_TRUE(close(got.at("sums"), Reals{6}));
  EXPECT_EQ(got.at("product").offsets(), Ints{});
}

TEST_F(RaggedConformance, InputsThatOnlyShareASizeKeepTheirOwnSplits) {
  const Value scale = b.create_input(kFloat, {"rows", 1}, "scale");
  const Tensors got = run({{"first", sums(b.multiply(scale, first))},
                           {"second", sums(b.multiply(scale, second))},
                           {"scale", b.relu(scale)},
                           {"ones", sums(b.fill_constant({"rows", 1}, 1.0F))}},
                          {{"first", two_and_one}, {"second", one_and_two}, {"scale", dense}});
  EXPECT_TRUE(close(got.at("first"), Reals{-10, -60}));
  EXPECT_TRUE(close(got.at("second"), Reals{1, 10}));
  EXPECT_EQ(got.at("scale").offsets(), Ints{});
  EXPECT_TRUE(close(got.at("ones"), Reals{3}));
}

TEST_F(RaggedConformance, DifferentSplitsMayNotMeet) {
  const auto last = [&](const Values& rows, const Values&) {
    return NetBuilder::StepResults{{b.add(rows[0], rows[1])}, {}};
  };
  const Value scanned = b.scan({first, second}, {b.constant(column({0}))}, last).states[0];
  for (const Value& y : {b.add(first, second), b.concat({first, second}, 1), scanned,
                         b.reduce_sum(b.multiply(first, second))}) {
    const Model model = compile(b.build({{"y", y}}), options());
    EXPECT_THAT(
        [&] { model.run({{"first", two_and_one}, {"second", one_and_two}}); },
        throws<InputError>("the rows of inputs \"first\" and \"second\" meet, but they are split "
                           "differently: sequence 0 has 2 and 1 rows"));
    EXPECT_THAT([&] { model.run({{"first", two_and_one}, {"second", column({1, 2, 3}, {0, 3})}}); },
                throws<InputError>("into 2 and 1 sequences"));
    EXPECT_NO_THROW(model.run({{"first", two_and_one}, {"second", two_and_one}}));
  }
}

TEST_F(RaggedConformance, AProductHasTheRowsOfItsLeftFactor) {
  const Value scores = b.matmul(first, b.transpose(second, {1, 0}));
  const Tensors got = run({{"scores", scores}, {"turned", b.transpose(scores, {1, 0})}},
                          {{"first", two_and_one}, {"second", one_and_two}});
  EXPECT_EQ(got.at("scores").offsets(), two_and_one.offsets());
  EXPECT_EQ(got.at("turned").offsets(), one_and_two.offsets());
}

TEST_F(RaggedConformance, FewerOrMoreRowsAreDense) {
  const Tensors got = run({{"fewer", sums(b.slice(first, {0}, {1}, {INT64_MAX}))},
                           {"more", b.concat({first, second}, 0)}},
                          {{"first", two_and_one}, {"second", one_and_two}});
  EXPECT_TRUE(close(got.at("fewer"), Reals{-10}));
  EXPECT_EQ(got.at("more").offsets(), Ints{});
}

TEST_F(RaggedConformance, AGradientHasTheRowsOfItsInput) {
  const Value slope = b.gradients({b.reduce_sum(b.scale(second, 3))}, {second})[0];
  const Tensor got = run({{"y", slope}}, {{"first", dense}, {"second", two_and_one}}).at("y");
  EXPECT_TRUE(close(got, {3, 3, 3}));
  EXPECT_EQ(got.offsets(), two_and_one.offsets());
}

TEST_F(RaggedConformance, SoDoesAResultThatNoElementDecides) {
  const Value y = b.is_finite(b.cast(second, DType::i32));
  const Tensors got = run({{"y", y}}, {{"first", dense}, {"second", two_and_one}});
  EXPECT_EQ(got.at("y").offsets(), two_and_one.offsets());
}

TEST(RaggedBatchConformance, ManySequencesEachGiveWhatTheyGiveAlone) {
  constexpr int64_t kHidden = 5;
  Random random;
  const ReferenceGru ahead{.recurrent = random.weight({kHidden, 3 * kHidden})};
  ReferenceGru back{.recurrent = random.weight({kHidden, 3 * kHidden}), .reverse = true};
  NetBuilder b;
  const Value x = b.create_input(kFloat, {"rows", 3 * kHidden}, "x");
  const Value h0 = b.create_input(kFloat, {"sequences", kHidden}, "h0");
  const auto count = [&](const Values&, const Values& states) {
    return NetBuilder::StepResults{{b.scale(states[0], 1, 1)}, {}};
  };
  const Program program = b.build(
      {{"ahead", b.gru(x, b.constant(in_two_blocks(ahead.recurrent)))},
       {"back", b.gru(x, b.constant(in_two_blocks(back.recurrent)), {}, h0, {.is_reverse = true})},
       {"lengths", b.scan({x}, {b.constant(column({0}))}, count).states[0]}});
  const Model model = compile(program, options());
  // Around the edges of the blocks that a scan takes, with some blocks all empty.
  for (const int64_t sequences : {63, 64, 65, 128, 129, 700}) {
    Ints offsets = {0};
    Reals lengths;
    for (int64_t n = 0; n < sequences; ++n) {
      const int64_t length = random.integer(0, n / 64 % 4 == 2 ? 0 : n % 97 == 5 ? 40 : 3 + n / 64);
      offsets.push_back(offsets.back() + length);
      lengths.push_back(static_cast<double>(length));
    }
    const Tensor rows = random.normal({offsets.back(), 3 * kHidden}).set_offsets(offsets);
    back.initial = random.normal({sequences, kHidden});
    const Tensors got = model.run({{"x", rows}, {"h0", back.initial}});
    EXPECT_TRUE(close(got.at("ahead"), ahead.run(rows, offsets))) << sequences;
    EXPECT_TRUE(close(got.at("back"), back.run(rows, offsets))) << sequences;
    EXPECT_TRUE(close(got.at("lengths"), lengths)) << sequences;
  }
}

}  // namespace
}  // namespace cinter::test
