#include "cinter/passes.h"
#include "runtime/support.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/op_table.h"
#include "tests/support/paddle_writer.h"
#include "tests/support/pass_check.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;

const Names kFcGru = {"fc_gru_fuse_pass"}, kMulGru = {"mul_gru_fuse_pass"};
const Names kMultiGru = {"multi_gru_fuse_pass"}, kStack = {"multi_gru_seq_fuse_pass"};

Tensor plus(const Tensor& a, const Tensor& b) {
  if (a.size() == 0) return b;
  return tabulate(f64, {a.size()},
                  [&](const Ints& i) { return a.at(i[0]).real() + b.at(i[0]).real(); });
}

/// One direction's parameters, as the builder and as the reference see them.
struct Cell {
  Tensor input, recurrent, bias, initial = {};
  GruOptions options = {};

  static Cell centred(Random& random, int64_t width, int64_t hidden, GruOptions options = {}) {
    return {random.weight({width, 3 * hidden}),
            random.weight({hidden, 3 * hidden}),
            random.normal({1, 3 * hidden}, 0.5),
            {},
            options};
  }

  static Value optional(NetBuilder& b, const Tensor& tensor) {
    return tensor.size() > 0 ? b.constant(tensor) : Value();
  }

  /// The initial state becomes the input `state`.
  Value start(NetBuilder& b, const std::string& state) const {
    return initial.size() > 0 ? input_like(b, initial, state) : Value();
  }

  Value gru(NetBuilder& b, const Value& projected) const {
    return b.gru(projected, b.constant(in_two_blocks(recurrent)), optional(b, bias), start(b, "h0"),
                 options);
  }

  Value fusion_gru(NetBuilder& b, const Value& x, const std::string& state = "h0") const {
    return b.fusion_gru(x, b.constant(input), b.constant(in_two_blocks(recurrent)),
                        optional(b, bias), start(b, state), options);
  }

  Tensor expected(const Tensor& x, const Ints& offsets, const Tensor& fc_bias = {}) const {
    ReferenceGru reference{.recurrent = recurrent,
                           .initial = initial,
                           .reverse = options.is_reverse,
                           .update_keeps_state = options.origin_mode};
    if (options.activation == Activation::relu())
      reference.candidate = [](double v) { return std::max(v, 0.0); };
    if (options.gate_activation == Activation::hard_sigmoid(0.25, 0.4))
      reference.gate = [](double v) { return std::clamp(0.25 * v + 0.4, 0.0, 1.0); };
    return reference.run(
        reference_product(x, input, bias.size() > 0 ? plus(fc_bias, bias) : fc_bias), offsets);
  }
};

struct Layer {
  Cell forward, reverse;

  static Layer centred(Random& random, int64_t width, int64_t hidden, GruOptions options = {}) {
    Layer layer{Cell::centred(random, width, hidden, options),
                Cell::centred(random, width, hidden, options)};
    layer.reverse.options.is_reverse = true;
    return layer;
  }

  Value build(NetBuilder& b, const Value& x) const {
    return b.concat({forward.fusion_gru(b, x, "forward"), reverse.fusion_gru(b, x, "reverse")}, 1);
  }

  Tensor expected(const Tensor& x, const Ints& offsets) const {
    return side_by_side(forward.expected(x, offsets), reverse.expected(x, offsets));
  }
};

Tensor ragged(Random& random, const Ints& offsets, int64_t width) {
  return random.normal({offsets.back(), width}).set_offsets(offsets);
}

Value rows(NetBuilder& b, int64_t width, const std::string& name = "x") {
  return b.create_input(f32, {"rows", width}, name);
}

testing::AssertionResult merges(const Layer& layer, const Tensor& x) {
  NetBuilder b;
  const Program program = b.build({{"y", layer.build(b, rows(b, x.shape()[1]))}});
  Tensors inputs = {{"x", x}};
  if (layer.forward.initial.size() > 0) inputs["forward"] = layer.forward.initial;
  if (layer.reverse.initial.size() > 0) inputs["reverse"] = layer.reverse.initial;
  return fuses_to({"multi_gru"}, kMultiGru, program, inputs,
                  {{"y", layer.expected(x, x.offsets())}});
}

TEST(MultiGruFusePassConformance, MergesDrawnDirectionsOverRaggedBatches) {
  for_drawn_programs(10, [] {
    const int64_t width = draw(1, 128), hidden = draw(2, 128);
    Random random(draw(0, 1 << 20));
    Ints lengths = {0, 1, draw(2, 20), draw(0, 20)}, offsets = {0};
    std::ranges::rotate(lengths, lengths.begin() + draw(0, 3));
    for (const int64_t length : lengths) offsets.push_back(offsets.back() + length);
    Layer layer = Layer::centred(random, width, hidden, {.origin_mode = draw(0, 1) == 1});
    for (Cell* cell : {&layer.forward, &layer.reverse}) {
      if (draw(0, 1) == 1) cell->initial = random.normal({4, hidden});
    }
    return merges(layer, ragged(random, offsets, width));
  });
}

TEST(MultiGruFusePassConformance, CarriesOverWhatPaddlesKernelLacks) {
  Random random;
  Layer layer = Layer::centred(
      random, 5, 7, {false, true, Activation::hard_sigmoid(0.25, 0.4), Activation::relu()});
  layer.forward.bias = {};
  layer.reverse.initial = random.normal({3, 7});
  EXPECT_TRUE(merges(layer, ragged(random, {0, 2, 7, 8}, 5)));
}

TEST(MultiGruFusePass, Declines) {
  Random random;
  const Layer good = Layer::centred(random, 4, 3);
  const auto changed = [&](const std::string& reason, const std::function<void(Layer&)>& change) {
    Layer layer = good;
    change(layer);
    NetBuilder b;
    EXPECT_TRUE(declines(reason, kMultiGru, b.build({{"y", layer.build(b, rows(b, 4))}})))
        << reason;
  };
  changed("not forward and then reverse", [](Layer& l) { l.reverse.options.is_reverse = false; });
  changed("not forward and then reverse", [](Layer& l) { l.forward.options.is_reverse = true; });
  changed("not forward and then reverse", [](Layer& l) { std::swap(l.forward, l.reverse); });
  changed("origin_mode", [](Layer& l) { l.reverse.options.origin_mode = true; });
  changed("activations", [](Layer& l) { l.reverse.options.activation = Activation::relu(); });
  changed("hidden size", [&](Layer& l) { l.forward = Cell::centred(random, 4, 5); });

  NetBuilder b;
  const Value x = rows(b, 4);
  const Value f = good.forward.fusion_gru(b, x), r = good.reverse.fusion_gru(b, x);
  const Value other = good.reverse.fusion_gru(b, rows(b, 4, "z"));
  EXPECT_TRUE(declines("axis 1", kMultiGru, b.build({{"y", b.concat({f, r}, 0)}})));
  EXPECT_TRUE(declines("more than the two", kMultiGru, b.build({{"y", b.concat({f, r, x}, 1)}})));
  EXPECT_TRUE(declines("different inputs", kMultiGru, b.build({{"y", b.concat({f, other}, 1)}})));
  EXPECT_TRUE(
      declines("another reader", kMultiGru, b.build({{"y", b.concat({f, r}, 1)}, {"r", r}})));
}

TEST(MultiGruSeqFusePassConformance, StacksLayersThatKeepTheirOwnAttributes) {
  Random random;
  std::vector layers = {Layer::centred(random, 5, 17),
                        Layer::centred(random, 34, 6, {.origin_mode = true}),
                        Layer::centred(random, 12, 3)};
  layers[2].forward.bias = layers[2].reverse.bias = {};
  const Tensor x = ragged(random, {0, 0, 4, 5, 5, 11}, 5);
  NetBuilder b;
  Value y = rows(b, 5);
  Tensor expected = x;
  for (const Layer& layer : layers) {
    y = layer.build(b, y);
    expected = layer.expected(expected, x.offsets());
  }
  EXPECT_TRUE(fuses_to({"multi_gru"}, {kMultiGru[0], kStack[0]}, b.build({{"y", y}}), {{"x", x}},
                       {{"y", expected}}));
}

TEST(MultiGruSeqFusePassConformance, StacksTheOpItselfUnlessTheMiddleIsRead) {
  Random random;
  const Layer lower = Layer::centred(random, 4, 3), upper = Layer::centred(random, 6, 2);
  NetBuilder b;
  const auto multi_gru = [&](const Layer& l, const Value& x) {
    return b.multi_gru(x, {b.constant(l.forward.input), b.constant(l.reverse.input)},
                       {b.constant(in_two_blocks(l.forward.recurrent)),
                        b.constant(in_two_blocks(l.reverse.recurrent))},
                       {b.constant(l.forward.bias), b.constant(l.reverse.bias)});
  };
  const Value middle = multi_gru(lower, rows(b, 4)), y = multi_gru(upper, middle);
  const Tensor x = ragged(random, {0, 3, 4}, 4);
  EXPECT_TRUE(fuses_to({"multi_gru"}, kStack, b.build({{"y", y}}), {{"x", x}},
                       {{"y", upper.expected(lower.expected(x, x.offsets()), x.offsets())}}));
  EXPECT_TRUE(declines("another reader", kStack, b.build({{"y", y}, {"middle", middle}})));
}

/// An embedding, a projection and a reverse GRU, as Paddle saves them.
struct SavedGru {
  Tensor table;
  Cell cell;
  Tensor fc_bias;

  PaddleWriter writer() const {
    PaddleWriter model;
    model.input("ids", i64, {-1}, 1)
        .parameter("table", table)
        .parameter("wx", cell.input)
        .parameter("wh", in_two_blocks(cell.recurrent))
        .parameter("bias", cell.bias)
        .op("lookup_table_v2", {{"W", {"table"}}, {"Ids", {"ids"}}}, {{"Out", {"x"}}})
        .op("mul", {{"X", {"x"}}, {"Y", {"wx"}}}, {{"Out", {"product"}}});
    if (fc_bias.size() > 0) {
      model.parameter("fc_bias", fc_bias)
          .op("elementwise_add", {{"X", {"product"}}, {"Y", {"fc_bias"}}}, {{"Out", {"sum"}}},
              {{"axis", 1}});
    }
    model
        .op("gru",
            {{"Input", {fc_bias.size() > 0 ? "sum" : "product"}},
             {"Weight", {"wh"}},
             {"Bias", {"bias"}}},
            {{"Hidden", {"hidden"}}, {"BatchGate", {"gates"}}},
            {{"is_reverse", true}, {"origin_mode", false}})
        .op("scale", {{"X", {"hidden"}}}, {{"Out", {"y"}}}, {{"scale", 1.0}})
        .output("y");
    return model;
  }

  testing::AssertionResult fuses(Random& random, const Ints& offsets) const {
    const Tensor ids =
        random.integers({offsets.back()}, 0, table.shape()[0] - 1).set_offsets(offsets);
    const Tensor x = tabulate(f64, {ids.size(), table.shape()[1]}, [&](const Ints& i) {
      return at(table, {ids.at(i[0]).integer(), i[1]});
    });
    const TemporaryFolder folder;
    return fuses_to({"lookup_table_v2", "fusion_gru"}, pass_names(),
                    read_program(writer().write_folder(folder)), {{"ids", ids}},
                    {{"y", cell.expected(x, offsets, fc_bias)}});
  }
};

SavedGru small_saved_gru(Random& random) {
  return {random.normal({11, 6}), Cell::centred(random, 6, 19, {true}), random.normal({57})};
}

TEST(FcGruFusePassConformance, AddsTheBiasesOfASavedModel) {
  Random random;
  EXPECT_TRUE(small_saved_gru(random).fuses(random, {0, 0, 1, 9, 12, 12}));
}

TEST(MulGruFusePassConformance, FusesASavedModel) {
  Random random;
  SavedGru model = small_saved_gru(random);
  model.fc_bias = {};
  EXPECT_TRUE(model.fuses(random, {0, 0, 1, 9, 12, 12}));
}

TEST(FcGruFusePass, LeavesANewerOpVersionAlone) {
  Random random;
  const PaddleWriter model = small_saved_gru(random).writer();
  const auto with = [&](const std::string& op, int version) {
    return PaddleWriter(model).op_version(op, version).read();
  };
  EXPECT_TRUE(declines("version 1 of gru", kFcGru, with("gru", 1)));
  EXPECT_TRUE(declines("version 1 of mul", kFcGru, with("mul", 1)));
  EXPECT_TRUE(declines("version 2 of fusion_gru", kFcGru, with("fusion_gru", 2)));
  EXPECT_TRUE(declines("version 2 of elementwise_add", {"fc_gru_fuse_pass", "fc_fuse_pass"},
                       with("elementwise_add", 2)));
  for (const Program& known : {with("elementwise_add", 1), with("conv2d", 9)})
    EXPECT_THAT(compile(known, {.passes = kFcGru}).ops(), testing::Contains("fusion_gru"));
}

TEST(FcGruFusePass, AModelThatReadsScratchIsRefused) {
  Random random;
  const PaddleWriter model = small_saved_gru(random).writer().output("gates");
  EXPECT_THAT([&] { compile(model.read()); }, throws<UnsupportedError>("scratch of gru"));
  PaddleWriter fused;
  const Cell cell = Cell::centred(random, 4, 3);
  fused.input("x", f32, {-1, 4}, 1)
      .parameter("wx", cell.input)
      .parameter("wh", cell.recurrent)
      .op("fusion_gru", {{"X", {"x"}}, {"WeightX", {"wx"}}, {"WeightH", {"wh"}}},
          {{"Hidden", {"y"}}, {"XX", {"xx"}}})
      .output("xx");
  EXPECT_THAT([&] { compile(fused.read()); }, throws<UnsupportedError>("scratch of fusion_gru"));
}

TEST(FcGruFusePassConformance, CarriesOverWhatPaddlesKernelLacks) {
  Random random;
  const Tensor x = ragged(random, {0, 2, 7, 8}, 5), fc_bias = random.normal({21});
  Cell cell = Cell::centred(random, 5, 7,
                            {true, true, Activation::hard_sigmoid(0.25, 0.4), Activation::relu()});
  cell.initial = random.normal({3, 7});
  cell.bias = {};
  for (const bool adds : {true, false}) {
    NetBuilder b;
    const Value product = b.matmul(rows(b, 5), b.constant(cell.input));
    const Value y = cell.gru(b, adds ? b.add(b.constant(fc_bias), product) : product);
    EXPECT_TRUE(fuses_to({"fusion_gru"}, adds ? kFcGru : kMulGru, b.build({{"y", y}}),
                         {{"x", x}, {"h0", cell.initial}},
                         {{"y", cell.expected(x, x.offsets(), adds ? fc_bias : Tensor())}}));
  }
}

TEST(FcGruFusePassConformance, NeverEditsASharedBias) {
  Random random;
  const Cell cell = Cell::centred(random, 5, 4);
  const Tensor x = ragged(random, {0, 2, 5}, 5), first = random.normal({12}),
               second = random.normal({1, 12});
  NetBuilder b;
  const Value in = rows(b, 5), wx = b.constant(cell.input), bias = b.constant(cell.bias);
  const Value wh = b.constant(in_two_blocks(cell.recurrent));
  const Program program = b.build({{"a", b.gru(b.add(b.mul(in, wx), b.constant(first)), wh, bias)},
                                   {"b", b.gru(b.fc(in, wx, b.constant(second)), wh, bias)}});
  for (int compilation = 0; compilation < 2; ++compilation) {
    EXPECT_TRUE(fuses_to({"fusion_gru", "fusion_gru"}, kFcGru, program, {{"x", x}},
                         {{"a", cell.expected(x, x.offsets(), first)},
                          {"b", cell.expected(x, x.offsets(), second)}}));
  }
}

TEST(MulGruFusePassConformance, FusesRowsOfSeveralDims) {
  Random random;
  const Cell cell = Cell::centred(random, 6, 4);
  const Tensor x = random.normal({5, 1, 6}).set_offsets({0, 2, 5});
  NetBuilder b;
  const Value in = b.create_input(f32, {"rows", 1, 6}, "x"), wx = b.constant(cell.input);
  const Program program =
      b.build({{"a", cell.gru(b, b.mul(in, wx, 1))}, {"b", cell.gru(b, b.mul(in, wx, 2))}});
  const Tensor expected = cell.expected(x, x.offsets());
  EXPECT_TRUE(fuses_to({"fusion_gru", "fusion_gru"}, kMulGru, program, {{"x", x}},
                       {{"a", expected}, {"b", expected}}));
}

TEST(FcGruFusePass, Declines) {
  Random random;
  const Cell cell = Cell::centred(random, 3, 3);
  NetBuilder b;
  const Value x = b.create_input(f32, {9, 3}, "x"), w = b.constant(cell.input),
              bias = b.constant(cell.bias);
  const Value product = b.mul(x, w), sum = b.add(product, bias);
  const auto through = [&](const Value& projected, const Value& fetched = {}) {
    return b.build({{"y", cell.gru(b, projected)}, {"also", fetched ? fetched : x}});
  };
  const Value of_parameter = b.mul(b.constant(random.normal({9, 3})), w);
  const Value by_input = b.mul(x, input_like(b, cell.input, "w"));
  const Value by_cube = b.mul(x, b.constant(cell.input.reshaped({3, 1, 9})), 1, 2);
  for (const auto& [reason, plain] : {std::pair("the input is a parameter", of_parameter),
                                      std::pair("the weight is not a parameter", by_input),
                                      std::pair("the weight is not a matrix", by_cube)}) {
    EXPECT_TRUE(declines(reason, kMulGru, through(plain)));
    EXPECT_TRUE(declines(reason, kFcGru, through(b.add(plain, bias))));
  }
  EXPECT_TRUE(declines("bias is not a parameter", kFcGru,
                       through(b.add(product, input_like(b, cell.bias, "b")))));
  EXPECT_TRUE(
      declines("each column", kFcGru, through(b.add(product, b.constant(random.normal({9})), 0))));
  EXPECT_TRUE(declines("another reader", kFcGru, through(sum, sum)));
  EXPECT_TRUE(declines("another reader", kFcGru, through(sum, b.tanh(product))));
  EXPECT_TRUE(declines("another reader", kMulGru, through(product, product)));
  EXPECT_TRUE(declines("an activation stands between", kFcGru, through(b.mish(sum))));
  EXPECT_TRUE(
      declines("has an activation", kFcGru, through(b.fc(x, w, bias, 1, Activation::relu()))));
  EXPECT_THAT([&] { b.gru(sum, b.constant(cell.recurrent), b.constant(random.normal({1, 6}))); },
              throws<ShapeError>("the bias must have shape [9]"));
}

TEST(FcGruFusePassConformance, KeepsEachConventionsKnownValue) {
  NetBuilder b;
  const Value x = rows(b, 1), wh = b.constant(Tensor(f32, {1, 3}));
  const auto run = [&](const Reals& gates, const GruOptions& how) {
    return b.gru(b.add(b.mul(x, b.constant(floats({1, 3}, gates))), b.constant(Tensor(f32, {3}))),
                 wh, {}, {}, how);
  };
  const Program program = b.build({{"relu", run({0, 0, 2}, {.activation = Activation::relu()})},
                                   {"tanh", run({0, 0, 2}, {})},
                                   {"paddle", run({1, 0, 1}, {})},
                                   {"origin", run({1, 0, 1}, {.origin_mode = true})}});
  EXPECT_TRUE(fuses_to(Names(4, "fusion_gru"), kFcGru, program, {{"x", floats({1, 1}, {1})}},
                       {{"relu", floats({1, 1}, {1})},
                        {"tanh", floats({1, 1}, {0.482014})},
                        {"paddle", floats({1, 1}, {0.556770})},
                        {"origin", floats({1, 1}, {0.204824})}}));
}

TEST(GruResetConformance, ARecurrentCandidateBiasStaysInsideALateReset) {
  for (const auto& [late, expected] : {std::pair(0, 0.380797), std::pair(1, 0.231059)}) {
    OnnxWriter m;
    const std::string zeros = m.constant(Tensor(f32, {1, 3, 1}));
    m.output(m.op("GRU",
                  {m.input("x", f32, {1, 1, 1}), zeros, zeros,
                   m.constant(floats({1, 6}, {0, 0, 0, 0, 0, 1}))},
                  {{"hidden_size", int64_t{1}}, {"linear_before_reset", int64_t{late}}}));
    EXPECT_TRUE(close(m.load().run({{"x", Tensor(f32, {1, 1, 1})}}).at("y"), Reals{expected}));
  }
}

TEST(RaggedGruConformance, EachSequenceGivesWhatItGivesAlone) {
  Random random;
  for (const bool reverse : {false, true}) {
    Cell cell = Cell::centred(random, 4, 5, {reverse});
    NetBuilder b;
    const Value y =
        b.fusion_gru(rows(b, 4), b.constant(cell.input), b.constant(in_two_blocks(cell.recurrent)),
                     b.constant(cell.bias), b.create_input(f32, {"batch", 5}, "h0"), cell.options);
    const Model model = compile(b.build({{"y", y}}), options());
    for (const Ints& offsets :
         {Ints{0, 2, 7, 8}, {0, 2, 2, 4}, {0, 0, 3, 3}, {0, 0}, {0, 2, 5}, {0, 3, 5}}) {
      Tensor x = ragged(random, offsets, 4);
      if (offsets.back() == 8)
        x.set(3 * 4, NAN);  // In the second sequence, and it must stay there.
      cell.initial = random.normal({std::ssize(offsets) - 1, 5});
      const Tensor got = model.run({{"x", x}, {"h0", cell.initial}}).at("y");
      EXPECT_TRUE(close(got, cell.expected(x, offsets))) << join(offsets);
      EXPECT_EQ(got.offsets(), offsets);
    }
    EXPECT_EQ(model.compilations(), 1);
  }
}

TEST(RaggedGruConformance, OffsetsPassThroughRowWiseOps) {
  Random random;
  const Cell cell = Cell::centred(random, 4, 3);
  NetBuilder b;
  const Value y =
      cell.gru(b, b.mish(b.add(b.mul(rows(b, 4), b.constant(cell.input)), b.constant(cell.bias))));
  const Program program = b.build({{"y", y}});
  const Tensors inputs = {{"x", ragged(random, {0, 2, 5}, 4)}};
  Tensor projected = reference_product(inputs.at("x"), cell.input, cell.bias);
  for (int64_t n = 0; n < projected.size(); ++n) {
    const double v = projected.at(n).real();
    projected.set(n, v * std::tanh(std::log1p(std::exp(v))) + cell.bias.at(n % 9).real());
  }
  EXPECT_TRUE(fuses_to({"fc", "gru"}, pass_names(), program, inputs,
                       {{"y", ReferenceGru{cell.recurrent}.run(projected, {0, 2, 5})}}));
  EXPECT_EQ(compile(program, options()).run(inputs).at("y").offsets(), (Ints{0, 2, 5}));
}

TEST(RaggedGru, BadOffsetsAreErrors) {
  for (const Ints& offsets : {Ints{1, 4}, {0, 3, 2, 4}, {0, 3}, {0, 5}, {0}})
    EXPECT_THAT([&] { Tensor(f32, {4, 2}).set_offsets(offsets); }, throws<InputError>("offsets"));
}

}  // namespace
}  // namespace cinter::test
