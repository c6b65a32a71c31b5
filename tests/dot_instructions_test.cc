// Every entry of the table of dot instructions, held to its scalar definition.
#include "lang/expr/dot_instructions.h"

#include <cstring>

#include "cinter/lang.h"
#include "frontend/compile/pipeline.h"
#include "tests/support/support.h"

namespace cinter::test {
namespace {

using lang::DotInstruction;

/// Few enough that one accumulator takes them all, in order.
constexpr int64_t kSteps = 3;
/// Whole vectors, and a masked one.
constexpr int64_t kRows = 200, kLanes = 37;

class Dot : public testing::TestWithParam<DotInstruction> {
 protected:
  static Tensor draw(Random& random, const Ints& shape, DType dtype) {
    return is_float(dtype) ? random.normal(shape, 1, dtype)
                           : random.integers(shape, -(1 << 15), 1 << 15).cast(dtype);
  }

  /// y[i, j] sums the products of x[i] and w[:, j], a group at a time.
  frontend::Lowered lowered(Isa isa = Isa::native) const {
    using namespace lang;
    Function f("dot");
    const Axis i("i", kRows), j("j", kLanes), k("k", kSteps), g("g", dot.group);
    const Buffer left = f.input("x", dot.left, {kRows, kSteps, dot.group});
    const Buffer right = f.input("w", dot.right, {kSteps, kLanes, dot.group});
    // A promise that only constants get otherwise.
    const_cast<BufferNode&>(*right.node()).small_pairs = dot.needs_small_pairs;
    const Expr product =
        cast(left(i, k, g), dot.accumulator) * cast(right(k, j, g), dot.accumulator);
    const Buffer y = f.compute("y", {i, j}, sum({k, g}, product));
    Schedule schedule(f, {y});
    schedule.vectorize(y, j);
    return frontend::lower(schedule, {.isa = isa});
  }

  Tensor by_definition() const {
    Tensor y(dot.accumulator, {kRows, kLanes});
    const auto word = [&](const Tensor& of, int64_t n) {
      const int64_t bytes = dot.group * size_of(of.dtype());
      uint32_t bits = 0;
      std::memcpy(&bits, static_cast<const char*>(of.data()) + n * bytes, bytes);
      return bits;
    };
    for (int64_t n = 0; n < y.size(); ++n) {
      uint32_t& sum = static_cast<uint32_t*>(y.data())[n] = 0;
      for (int64_t k = 0; k < kSteps; ++k)
        sum =
            dot.definition(sum, word(x, n / kLanes * kSteps + k), word(w, k * kLanes + n % kLanes));
    }
    return y;
  }

  /// Those that have it, and no faster one for its types.
  std::vector<runtime::NamedSet> sets_that_choose_it() const {
    std::vector<runtime::NamedSet> sets;
    for (const runtime::NamedSet& set : runtime::kNamedSets) {
      const auto* first =
          lang::find_dot({.features = set.features}, [&](const DotInstruction& each) {
            return each.left == dot.left && each.right == dot.right;
          });
      if (first != nullptr && first->definition == dot.definition) sets.push_back(set);
    }
    return sets;
  }

  void expect_the_definitions_bits(const runtime::Target& target, Isa isa = Isa::native) {
    // Denormal operands, and products that underflow or overflow.
    for (int64_t n = 0; n < x.size() / 2 && is_float(dot.left); ++n)
      x.set(n, x.at(n).real() * std::array{1e-39, 1e-38, 1e-37, 1e38}[n / 7 % 4]);
    runtime::TensorCall call(frontend::link(generate(lowered(isa), {target})));
    Tensor y;
    ASSERT_EQ(call.bind(std::array<const Tensor*, 2>{&x, &w}, 1), std::nullopt);
    call.run(std::array{&y});
    EXPECT_TRUE(close(y, by_definition(), 0, 0));
  }

  const DotInstruction& dot = GetParam();
  Random random;
  Tensor x = draw(random, {kRows, kSteps, dot.group}, dot.left);
  Tensor w = dot.needs_small_pairs
                 ? random.integers({kSteps, kLanes, dot.group}, -64, 64, dot.right)
                 : draw(random, {kSteps, kLanes, dot.group}, dot.right);
};

TEST_P(Dot, ItsDefinitionSumsProducts) {
  Reals sums(kRows * kLanes);
  for (int64_t n = 0; n < kRows * kLanes; ++n) {
    for (int64_t k = 0; k < kSteps; ++k) {
      for (int64_t g = 0; g < dot.group; ++g) {
        sums[n] += x.at((n / kLanes * kSteps + k) * dot.group + g).real() *
                   w.at((k * kLanes + n % kLanes) * dot.group + g).real();
      }
    }
  }
  EXPECT_TRUE(close(by_definition(), Tensor::from({kRows, kLanes}, sums).cast(dot.accumulator)));
}

TEST_P(Dot, ItsEmitterIssuesIt) {
#ifndef __x86_64__
  GTEST_SKIP() << "this build does not generate x86 code";
#endif
  const std::vector<runtime::NamedSet> sets = sets_that_choose_it();
  EXPECT_FALSE(sets.empty());
  // With VNNI, LLVM makes one instruction of pmaddwd and its addition.
  for (const runtime::NamedSet& set : sets) {
    EXPECT_THAT(backends::generate_assembly(lowered(set.isa).module, {{.features = set.features}}),
                testing::ContainsRegex(fmt::format("({}|vpdpwssd)\t", dot.name)))
        << set.name;
  }
}

TEST_P(Dot, TheInstructionGivesTheDefinitionsBits) {
  std::vector<runtime::NamedSet> sets = sets_that_choose_it();
  std::erase_if(sets,
                [](const runtime::NamedSet& set) { return !runtime::host_has(set.features); });
  if (sets.empty()) GTEST_SKIP() << "this CPU lacks " << dot.name;
  for (const runtime::NamedSet& set : sets)
    expect_the_definitions_bits({.features = set.features}, set.isa);
}

TEST_P(Dot, ItsEmulationGivesTheDefinitionsBits) {
  const runtime::Target target{.emulated = dot.features};
  EXPECT_THAT(backends::generate_ir(lowered().module, {target}), testing::HasSubstr(dot.symbol()));
  expect_the_definitions_bits(target);
}

INSTANTIATE_TEST_SUITE_P(Table, Dot,
                         testing::ValuesIn(lang::dot_instructions().begin(),
                                           lang::dot_instructions().end()),
                         [](const auto& info) { return info.param.name; });

TEST(Vdpbf16ps, RoundsAfterTheUpperProductAndFlushesDenormals) {
  const auto definition = lang::dot_instructions()[0].definition;
  // 1 + 2^-24 rounds to 1, so only with the upper product first does -1 then leave 0.
  EXPECT_EQ(definition(0x3f800000, 0x3380bf80, 0x3f803f80), 0);
  EXPECT_EQ(definition(0x3f800000, 0xbf803380, 0x3f803f80), 0x33800000);
  EXPECT_EQ(definition(0, 0x00400000, 0x7e000000), 0);  // A denormal operand.
  EXPECT_EQ(definition(0, 0x00800000, 0x3f000000), 0);  // A denormal product.
}

}  // namespace
}  // namespace cinter::test
