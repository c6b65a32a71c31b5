#include <bit>
#include <cstring>

#include "backends/llvm/codegen.h"
#include "frontend/compile/pipeline.h"
#include "frontend/formats/files.h"
#include "frontend/formats/npy.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Rounding to bf16 changes a number by at most this share.
constexpr double kRoundoff = 0x1p-8;

Tensor rounded(const Tensor& tensor) { return tensor.cast(DType::bf16).cast(DType::f32); }

Tensor magnitudes(const Tensor& tensor) {
  Reals values = reals_of(tensor);
  for (double& value : values) value = std::abs(value);
  return Tensor::from(tensor.shape(), values);
}

/// The ways to run bf16 weights on this CPU, and whether each rounds the other operand too.
std::vector<std::pair<Options, bool>> paths() {
  Options plain = options();
  plain.precision = Precision::bf16;
  Options emulated = plain;
  emulated.emulate_bf16 = true;
  std::vector<std::pair<Options, bool>> all = {{emulated, true}};
  if (runtime::Target::of(plain).has(runtime::kAvx512Bf16)) {
    all.emplace_back(plain, true);
    plain.isa = Isa::avx512;
  }
  all.emplace_back(plain, false);
  return all;
}

Program fc_program(const Tensor& weight, const Tensor& bias = {}) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", weight.shape()[0]}, "x");
  return net.build(
      {{"y", net.fc(x, net.constant(weight), bias.size() > 0 ? net.constant(bias) : Value())}});
}

struct Gru {
  int64_t hidden;
  Random random{1};
  Tensor wx = random.weight({hidden, 3 * hidden}), wh = random.weight({hidden, 3 * hidden});

  Program program() const {
    NetBuilder net;
    const Value x = net.create_input(DType::f32, {"rows", hidden}, "x");
    return net.build({{"y", net.fusion_gru(x, net.constant(wx), net.constant(in_two_blocks(wh)))}});
  }
};

std::string assembly(const Program& program, const Options& with) {
  return backends::generate_assembly(frontend::lower(program.source(), with).module,
                                     frontend::codegen_options(with));
}

TEST(F16Conformance, WeightsAreRoundedUnlessOneWouldOverflow) {
  Random random;
  Tensor weight = random.weight({37, 70});
  const Tensor x = random.normal({13, 37});
  Options with = options();
  with.precision = Precision::f16;
  const auto result = [&] { return compile(fc_program(weight), with).run({{"x", x}}).at("y"); };
  EXPECT_TRUE(close(result(), reference_product(x, weight.cast(DType::f16))));
  EXPECT_FALSE(close(result(), reference_product(x, weight)));
  weight.set(0, 70'000);
  EXPECT_TRUE(close(result(), reference_product(x, weight)));
}

TEST(Bf16Conformance, ProductsAreExactInTheirRoundedOperandsAndWithinTheBound) {
  Random random;
  for (const auto& [inner, columns] : {std::pair<int64_t, int64_t>{3, 17}, {64, 3}, {129, 70}}) {
    const Tensor weight = random.weight({inner, columns}), bias = random.normal({columns});
    const Tensor x = random.normal({13, inner});
    const Reals exact = reals_of(reference_product(x, weight, bias));
    const Reals scale = reals_of(reference_product(magnitudes(x), magnitudes(weight)));
    for (const auto& [with, rounds_both] : paths()) {
      const Tensor y = compile(fc_program(weight, bias), with).run({{"x", x}}).at("y");
      EXPECT_EQ(y.dtype(), DType::f32);
      EXPECT_TRUE(close(y, reference_product(rounds_both ? rounded(x) : x, rounded(weight), bias)));
      for (int64_t n = 0; n < y.size(); ++n)
        ASSERT_LE(std::abs(y.at(n).real() - exact[n]), 2 * kRoundoff * scale[n] + 1e-5);
    }
  }
}

TEST(Bf16Conformance, AnOddLengthIgnoresWhatLiesNextInMemory) {
  for (const auto& [with, rounds_both] : paths()) {
    const Model model = compile(fc_program(floats({3, 16}, Reals(48, 1))), with);
    const Reals y = reals_of(model.run({{"x", floats({2, 3}, {1, 1, 1, NAN, NAN, NAN})}}).at("y"));
    EXPECT_THAT(std::span(y).first(16), testing::Each(3));
  }
}

TEST(Bf16Conformance, ALongRecurrenceDoesNotDrift) {
  Gru gru{65};
  const Tensor x = gru.random.normal({2000, gru.hidden});
  const Tensor exact = ReferenceGru{gru.wh}.run(reference_product(x, gru.wx), {0, 2000});
  for (const auto& [with, rounds_both] : paths()) {
    const Tensor y = compile(gru.program(), with).run({{"x", x}}).at("y");
    EXPECT_TRUE(close(y, exact, 0.02, 0));
    EXPECT_FALSE(close(y, exact, 1e-4, 0)) << "the weights were not narrowed";
    double early = 0, worst = 0, squares = 0;
    for (int64_t n = 0; n < y.size(); ++n) {
      const double error = std::abs(y.at(n).real() - exact.at(n).real());
      worst = std::max(worst, error);
      if (n < 100 * gru.hidden) early = worst;
      squares += error * error / static_cast<double>(y.size());
    }
    std::printf("%s: %.4f | %.4f | %.5f\n", rounds_both ? "in pairs" : "widened", early, worst,
                std::sqrt(squares));
  }
}

TEST(Bf16Conformance, SumsAccumulateInFloat32) {
  NetBuilder net;
  const Value x = net.create_input(DType::bf16, {1, "n"}, "x");
  const Model model = compile(net.build({{"y", net.matmul(x, x, false, true)}}), options());
  EXPECT_TRUE(close(model.run({{"x", floats({1, 1024}, Reals(1024, 1)).cast(DType::bf16)}}).at("y"),
                    Reals{1024}));
}

TEST(HalfConformance, CastsMatchTheSoftwareConversionAtEveryBoundary) {
  for (const DType half : {DType::f16, DType::bf16}) {
    Tensor all(half, {1 << 16});
    for (int n = 0; n < 1 << 16; ++n) static_cast<uint16_t*>(all.data())[n] = n;
    // Each tie between neighbours, and the float32 on either side of it.
    const Reals values = reals_of(all);
    std::vector<float> points;
    for (size_t n = 0; n + 1 < values.size(); ++n) {
      const auto tie = static_cast<float>((values[n] + values[n + 1]) / 2);
      append(points,
             std::array{tie, std::nextafter(tie, INFINITY), std::nextafter(tie, -INFINITY)});
    }
    const Tensor singles = Tensor::from({std::ssize(points)}, points);
    NetBuilder net;
    const Value down = net.cast(net.create_input(DType::f32, {"n"}, "singles"), half);
    const Value up = net.cast(net.create_input(half, {"m"}, "halves"), DType::f32);
    const Tensors got = compile(net.build({{"down", down}, {"up", up}}), options())
                            .run({{"singles", singles}, {"halves", all}});
    EXPECT_TRUE(close(got.at("down"), singles.cast(half), 0, 0));
    EXPECT_TRUE(close(got.at("up"), values, 0, 0));
  }
  const auto bits = [](uint32_t word) {
    return *static_cast<const uint16_t*>(
        Tensor::scalar(std::bit_cast<float>(word)).cast(DType::bf16).data());
  };
  EXPECT_EQ(bits(0x3F808000), 0x3F80);
  EXPECT_EQ(bits(0x3F818000), 0x3F82);
  EXPECT_EQ(bits(0x7F7FFFFF), 0x7F80);
}

TEST(Bf16, TheEmulationMatchesTheInstructionsBitForBit) {
  if (!runtime::host_supports(Isa::avx512_bf16)) GTEST_SKIP() << "this CPU lacks avx512_bf16";
  Gru gru{37};
  Tensor x = gru.random.normal({23, gru.hidden}).set_offsets({0, 9, 12, 23});
  // Denormal operands, products that underflow, and rounding ties.
  for (int64_t n = 0; n < gru.hidden; ++n) {
    x.set(n, x.at(n).real() * 1e-38);
    x.set(gru.hidden + n, x.at(gru.hidden + n).real() * 1e-37);
    x.set(2 * gru.hidden + n, 1 + static_cast<double>(n) * kRoundoff);
  }
  for (const Program& program : {fc_program(gru.wx), gru.program()}) {
    Options with{.precision = Precision::bf16, .gemm = Gemm::jit};
    const Tensor real = compile(program, with).run({{"x", x}}).at("y");
    with.emulate_bf16 = true;
    const Tensor emulated = compile(program, with).run({{"x", x}}).at("y");
    EXPECT_EQ(std::memcmp(real.data(), emulated.data(), real.bytes()), 0);
    EXPECT_THAT(assembly(program, with), Not(HasSubstr("\tvdpbf16ps")));
  }
}

TEST(Assembly, UsesTheInstructionsOfItsIsaAndNoOthers) {
#ifndef __x86_64__
  GTEST_SKIP() << "this build does not generate x86 code";
#endif
  const Gru gru{32};
  for (const Program& program : {fc_program(gru.wx), gru.program()}) {
    const auto at = [&](Isa isa) {
      return assembly(program, {.isa = isa, .precision = Precision::bf16, .gemm = Gemm::jit});
    };
    EXPECT_THAT(at(Isa::avx512_bf16),
                testing::AllOf(HasSubstr("\tvdpbf16ps"), HasSubstr("\tvcvtne2ps2bf16")));
    EXPECT_THAT(at(Isa::avx512), testing::AllOf(HasSubstr("zmm"), Not(HasSubstr("bf16ps"))));
    EXPECT_THAT(at(Isa::avx2),
                testing::AllOf(HasSubstr("ymm"), Not(HasSubstr("zmm")), Not(HasSubstr("__trunc"))));
    EXPECT_THAT(at(Isa::portable), Not(HasSubstr("ymm")));
  }
}

TEST(TrainedModelsConformance, LacGivesTheSameTagsInBf16) {
  if (!models_folder()) GTEST_SKIP() << "CINTER_MODELS is not set";
  const auto folder = *models_folder() / "lac_seg";
  const auto read = [&](const char* name) {
    return formats::parse_npy(formats::read_file(folder / name));
  };
  const Tensor words = read("input_batch_words.npy").set_offsets({0, 12, 22, 59});
  for (const auto& [with, rounds_both] : paths()) {
    EXPECT_TRUE(close(load(folder, with).run({{"words", words}}).begin()->second,
                      read("expected_batch_save_infer_model_scale_0.npy")));
  }
}

}  // namespace
}  // namespace cinter::test
