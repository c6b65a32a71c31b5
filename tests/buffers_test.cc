// The caller's tensors: where they lie, how large they are, and what one run leaves to the next.
#include <sys/mman.h>

#include "cinter/lang.h"
#include "runtime/support.h"
#include "tests/support/guarded.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;

/// y = x W + z.
Model layer(const Tensor& weight) {
  NetBuilder b;
  const Value product = b.fc(b.create_input(f32, {"batch", 16}, "x"), b.constant(weight));
  const Value y = b.add(product, b.create_input(f32, {"batch", 32}, "z"));
  return compile(b.build({{"y", y}}), options());
}

Tensors batch_of(const Tensor& x) { return {{"x", x}, {"z", Tensor(f32, {x.shape()[0], 32})}}; }

TEST(BufferConformance, NeedsOnlyTheAlignmentOfItsElements) {
  Random random;
  const auto shifted = [](const Tensor& tensor) {
    const auto memory = std::make_shared<Tensor>(f32, Ints{tensor.size() + 1});
    float* start = memory->values<float>().data() + 1;
    std::ranges::copy(tensor.values<float>(), start);
    return Tensor::view(f32, tensor.shape(), start, memory);
  };
  const Tensor weight = random.weight({16, 32}), x = random.normal({9, 16}), zeros(f32, {9, 32});
  const Tensor y = shifted(zeros);
  Tensors outputs = {{"y", y}};
  Context(layer(weight)).run({{"x", shifted(x)}, {"z", shifted(zeros)}}, outputs);
  EXPECT_TRUE(close(y, reference_product(x, weight)));
}

TEST(BufferConformance, NoTailOfASummedAxisIsReadPast) {
  Random random;
  NetBuilder b;
  std::vector<std::pair<std::string, Value>> products;
  Tensors inputs, expected;
  for (const int64_t inner : {1, 13, 15, 16, 17, 33}) {
    // Small integers, which bfloat16 holds exactly.
    const Tensor weight = random.integers({inner, 17}, -9, 9, f32);
    const std::string name = std::to_string(inner);
    inputs[name] = random.integers({3, inner}, -9, 9, f32);
    expected[name] = reference_product(inputs[name], weight);
    products.emplace_back(name, b.fc(b.create_input(f32, {-1, inner}, name), b.constant(weight)));
  }
  for (const Precision precision : {Precision::f32, Precision::bf16}) {
    Options with = options();
    with.precision = precision;
    GuardedModel model(frontend::lower(b.build(products).source(), with), with);
    const Tensors outputs = model.run(inputs, Side::back).value();
    for (const auto& [name, product] : expected)
      EXPECT_TRUE(close(outputs.at(name), product, 0, 0)) << name;
  }
}

TEST(BufferConformance, RunsLeaveNoState) {
  Random random;
  const Tensor weight = random.weight({16, 32}), a = random.normal({1, 16}), copy = a.clone();
  const Tensor other = random.normal({3, 16});
  const Model model = layer(weight);
  Context context(model);
  Tensors outputs;
  std::vector<Tensor> results;
  for (const Tensor& x : {a, a, other, a}) {
    context.run(batch_of(x), outputs);
    results.push_back(outputs.at("y"));
  }
  EXPECT_TRUE(close(results[0], reference_product(a, weight)));
  EXPECT_TRUE(close(results[1], results[0], 0, 0));
  EXPECT_TRUE(close(results[2], reference_product(other, weight)));
  EXPECT_TRUE(close(results[3], results[0], 0, 0));
  EXPECT_TRUE(close(a, copy, 0, 0));
  EXPECT_EQ(model.compilations(), 1);
}

TEST(BufferConformance, ModelsWithEqualNamesAndShapesShareNothing) {
  Random random;
  const Tensor x = random.normal({4, 16}), first_weight = random.weight({16, 32});
  const Model first = layer(first_weight);
  // Each is likely to get the addresses that the one before it has freed.
  for (int round = 0; round < 3; ++round) {
    const Tensor weight = random.weight({16, 32});
    EXPECT_TRUE(close(layer(weight).run(batch_of(x)).at("y"), reference_product(x, weight)));
    EXPECT_TRUE(close(first.run(batch_of(x)).at("y"), reference_product(x, first_weight)));
  }
}

TEST(Buffers, OfComputedSizeMayBeTheCallersAndGrowOnlyOnce) {
  NetBuilder b;
  const Value found = b.nonzero(b.create_input(f32, {"n"}, "x"));
  Context context(compile(b.build({{"y", b.sort(found, 0, false)}}), options()));
  std::array<int64_t, 2> memory{};
  Tensors outputs = {{"y", Tensor::view(i64, {2}, memory.data())}};
  EXPECT_THAT([&] { context.run({{"x", floats({3}, {1, 2, 3})}}, outputs); },
              throws<InputError>("output \"y\": the caller's buffer"));
  context.run({{"x", floats({3}, {1, 0, 3})}}, outputs);
  EXPECT_THAT(memory, testing::ElementsAre(2, 0));
  const int64_t bytes = context.workspace_bytes();
  context.run({{"x", floats({3}, {0, 5, 0})}}, outputs);
  EXPECT_EQ(outputs.at("y").shape(), (Ints{1, 1}));
  EXPECT_EQ(memory[0], 1);
  EXPECT_EQ(context.workspace_bytes(), bytes);
}

TEST(Buffers, ThatDisagreeOnASizeOrOverlapAreRefused) {
  Context context(layer(Tensor(f32, {16, 32})));
  Tensors inputs = {{"x", Tensor(f32, {2, 16})}, {"z", Tensor(f32, {3, 32})}}, outputs;
  EXPECT_THAT([&] { context.run(inputs, outputs); }, throws<InputError>("batch is 2 elsewhere"));
  inputs["z"] = Tensor(f32, {2, 32});
  outputs["y"] = Tensor::view(f32, {2, 32}, inputs["z"].data());
  EXPECT_THAT([&] { context.run(inputs, outputs); }, throws<InputError>("overlaps"));
}

TEST(BufferConformance, OffsetsHave64Bits) {
  constexpr int64_t kSize = 50'000, kBytes = kSize * kSize * 4;
  // Only the pages that are touched take memory.
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "the system refuses 10 GB of addresses";
  const std::shared_ptr<void> owner(memory, [](void* start) { munmap(start, kBytes); });
  Tensor table = Tensor::view(f32, {kSize, kSize}, memory, owner);
  const Tensor row = Random().normal({kSize});
  std::ranges::copy(row.values<float>(), table.values<float>().last(kSize).begin());
  const Reals corner = {row.at(kSize - 1).real()};
  for (const Shape& shape : {Shape{kSize, kSize}, Shape{"rows", "columns"}}) {
    NetBuilder b;
    const Value x = b.create_input(f32, shape, "x"), id = b.create_input(i32, {1}, "id");
    // Every 1000th element of the last column, as one vector load with a long stride would.
    const Value column = b.slice(x, {0, 1}, {999, -1}, {kSize, kSize}, {1000, 1});
    const Tensors got = compile(b.build({{"gathered", b.gather(x, id)},
                                         {"sliced", b.slice(x, {0}, {-1}, {kSize})},
                                         {"strided", b.reduce_sum(column)}}),
                                options())
                            .run({{"x", table}, {"id", floats({1}, {kSize - 1}).cast(i32)}});
    EXPECT_TRUE(close(got.at("gathered"), reals_of(row), 0, 0));
    EXPECT_TRUE(close(got.at("sliced"), reals_of(row), 0, 0));
    EXPECT_TRUE(close(got.at("strided"), corner, 0, 0));
  }
}

TEST(Buffers, WhoseByteCountOverflowsAreRefused) {
  constexpr int64_t kHuge = int64_t{1} << 32;
  EXPECT_THAT([] { Tensor(f32, {kHuge, kHuge}); }, throws<ShapeError>("size limit"));
  NetBuilder b;
  const Value x = b.create_input(f32, {"n", 0}, "x");
  const Value square = b.exp(b.matmul(x, x, false, true));
  // As an output, and as a value in the workspace.
  for (const Value& y : {square, b.reduce_sum(b.sort(square))}) {
    const Model model = compile(b.build({{"y", y}}));
    EXPECT_THAT([&] { model.run({{"x", Tensor(f32, {kHuge, 0})}}); },
                testing::AnyOf(throws("size limit"), throws("out of memory")));
  }
}

TEST(SubscriptConformance, RemaindersOfNegativeNumbersRoundDown) {
  lang::Function f("remainders");
  const lang::Axis a("a", 3), b("b", 17);
  const lang::Buffer x = f.input("x", f32, {2});
  const lang::Buffer y = f.compute("y", {a, b}, x((2 * a - b) % 2));
  lang::Schedule s(f, {y});
  s.vectorize(y, b);
  Reals expected;
  for (int n = 0; n < 3 * 17; ++n) expected.push_back(n % 17 % 2 == 0 ? 10 : 20);
  EXPECT_TRUE(close(compile(s, options()).run({{"x", floats({2}, {10, 20})}}).at("y"), expected));
}

}  // namespace
}  // namespace cinter::test
