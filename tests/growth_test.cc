// What must not grow without bound: memory over a long life, and the stack over a long graph.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include <fstream>

#include "runtime/support.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;

const bool kIsSanitized = dlsym(RTLD_DEFAULT, "__sanitizer_get_heap_size") != nullptr;

/// In KiB, once the allocator has handed back what is free.
int64_t resident_memory() {
  malloc_trim(0);
  int64_t mapped = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE) / 1024;
}

class Memory : public testing::Test {
 protected:
  void SetUp() override {
    if (kIsSanitized) GTEST_SKIP() << "a sanitizer keeps freed memory";
  }

  /// The first 60% of the steps may fill the bounded caches. The rest must add next to nothing.
  static void expect_to_level_off(int64_t steps, const std::function<void(int64_t)>& step) {
    constexpr int64_t kSlack = 1024;
    Ints readings;
    for (int64_t n = 1; n <= steps; ++n) {
      step(n);
      if (n % (steps / 10) == 0) readings.push_back(resident_memory());
    }
    std::printf("KiB after each tenth: %s\n", join(readings).c_str());
    EXPECT_LE(readings.back(), readings[5] + kSlack);
  }
};

Program tagger(int64_t width, const std::string& rows = "rows") {
  Random random(width);
  NetBuilder net;
  const Value h = net.fusion_gru(net.create_input(f32, {rows, width}, "x"),
                                 net.constant(random.weight({width, 12})),
                                 net.constant(random.weight({4, 12})));
  return net.build({{"y", h}});
}

TEST_F(Memory, LevelsOffOverManyLengths) {
  for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
    const Model model = compile(tagger(8), {.threads = 1, .gemm = gemm});
    // Each reading ends a round of 2,000 lengths. oneDNN keeps 1,024 primitives, and the heap
    // takes some rounds to settle around them.
    expect_to_level_off(
        20000, [&](int64_t n) { model.run({{"x", Tensor(f32, {1 + n * 997 % 2000, 8})}}); });
    EXPECT_EQ(model.compilations(), 1);
  }
}

TEST_F(Memory, LevelsOffOverStepsThatEachNeedAVariant) {
  OnnxWriter onnx;
  const std::string zero = onnx.constant(Tensor(i64, {1}));
  const std::string end = onnx.constant(Tensor::from({1}, Ints{2}));
  onnx.output(
      onnx.op("Slice", {onnx.input("x", f32, {2}), zero, end, zero, onnx.input("step", i64, {1})}));
  const Model model = onnx.load();
  const int steps = is_full_size() ? 2000 : 100;
  expect_to_level_off(steps, [&](int64_t n) {
    model.run({{"x", Tensor(f32, {2})}, {"step", Tensor::from({1}, Ints{n})}});
  });
  EXPECT_EQ(model.compilations(), steps);
}

TEST_F(Memory, LevelsOffOverCyclesOfCompileRunAndDrop) {
  // Every model has new sizes and names, which a table of those seen would have to keep.
  expect_to_level_off(is_full_size() ? 2000 : 40, [](int64_t n) {
    const int64_t width = 1 + n % 251;
    const Gemm gemm = n % 4 == 0 ? Gemm::onednn : Gemm::jit;
    compile(tagger(width, fmt::format("rows{}", n)), {.threads = 1, .gemm = gemm})
        .run({{"x", Tensor(f32, {3, width})}});
  });
}

/// 256 KiB, which is a 32nd of Linux's default. A sanitizer's frames need more.
void on_a_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (!kIsSanitized) pthread_attr_setstacksize(&attributes, 256 << 10);
  const auto start = [](void* function) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(function))());
    return nullptr;
  };
  pthread_t thread;
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &work), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

const int64_t kLength = is_full_size() ? 5000 : 1500;
constexpr int64_t kRows = 2, kColumns = 30;

/// One node of a chain over [rows, kColumns], and what it does to the elements in float64.
struct Link {
  const char* name;
  Value (*build)(NetBuilder& b, const Value& x, int64_t n);
  double (*element)(const Reals& x, int64_t row, int64_t column, int64_t n);
};

double at(const Reals& x, int64_t row, int64_t column) {
  return x[row * kColumns + column % kColumns];
}

/// Moves each column one to the left.
Value rotation(NetBuilder& b) {
  Tensor matrix(f32, {kColumns, kColumns});
  for (int64_t j = 0; j < kColumns; ++j) matrix.set((j + 1) % kColumns * kColumns + j, 1);
  return b.constant(matrix);
}

Value rotated_positions(NetBuilder& b) {
  Tensor positions(i64, {kColumns});
  for (int64_t j = 0; j < kColumns; ++j) positions.set(j, (j + 1) % kColumns);
  return b.constant(positions);
}

/// Divisors of the columns, in an order that never lets the transposes cancel for long.
int64_t divisor(int64_t n) { return std::array{2, 15, 3, 5, 10, 6}[(n * n + n / 7) % 6]; }

double rotated(const Reals& x, int64_t row, int64_t column, int64_t /*n*/) {
  return at(x, row, column + 1);
}

// The data is small integers, so all of these are exact and no link's mistake fades.
const Link kLinks[] = {
    {"Elementwise",
     [](NetBuilder& b, const Value& x, int64_t n) {
       return n % 3 == 0 ? b.negative(x) : b.add(x, b.fill_constant({}, n % 7, f32));
     },
     [](const Reals& x, int64_t i, int64_t j, int64_t n) {
       return n % 3 == 0 ? -at(x, i, j) : at(x, i, j) + static_cast<double>(n % 7);
     }},
    {"Layers",
     [](NetBuilder& b, const Value& x, int64_t) {
       return b.fc(x, rotation(b), b.constant(floats({kColumns}, Reals(kColumns, 1))));
     },
     [](const Reals& x, int64_t i, int64_t j, int64_t) { return at(x, i, j + 1) + 1; }},
    {"Views",
     [](NetBuilder& b, const Value& x, int64_t n) {
       const Value parts = b.reshape(x, {0, divisor(n), -1});
       const Value mixed = b.reshape(b.transpose(parts, {0, 2, 1}), {0, kColumns});
       return n % 5 == 0 ? mixed : b.reverse(mixed, {1});
     },
     [](const Reals& x, int64_t i, int64_t j, int64_t n) {
       if (n % 5 != 0) j = kColumns - 1 - j;
       return at(x, i, j % divisor(n) * (kColumns / divisor(n)) + j / divisor(n));
     }},
    {"Gathers",
     [](NetBuilder& b, const Value& x, int64_t) { return b.gather(x, rotated_positions(b), 1); },
     rotated},
    {"Concats",
     [](NetBuilder& b, const Value& x, int64_t) {
       return b.concat({b.slice(x, {1}, {1}, {kColumns}), b.slice(x, {1}, {0}, {1})}, 1);
     },
     rotated},
    {"Reductions",
     [](NetBuilder& b, const Value& x, int64_t) {
       return b.subtract(b.reduce_max(x, {1}, true), x);
     },
     [](const Reals& x, int64_t i, int64_t j, int64_t) {
       return std::ranges::max(std::span(x).subspan(i * kColumns, kColumns)) - at(x, i, j);
     }},
};

class Chain : public testing::TestWithParam<Link> {};
INSTANTIATE_TEST_SUITE_P(Of, Chain, testing::ValuesIn(kLinks),
                         [](const auto& info) { return info.param.name; });

TEST_P(Chain, CompilesRunsAndIsFreedOnASmallStack) {
  const Tensor x = Random().integers({kRows, kColumns}, -99, 99, f32);
  Reals expected = reals_of(x);
  for (int64_t n = 0; n < kLength; ++n) {
    const Reals before = expected;
    for (int64_t k = 0; k < x.size(); ++k)
      expected[k] = GetParam().element(before, k / kColumns, k % kColumns, n);
  }
  on_a_small_stack([&] {
    NetBuilder net;
    Value y = net.create_input(f32, {"rows", kColumns}, "x");
    for (int64_t n = 0; n < kLength; ++n) y = GetParam().build(net, y, n);
    EXPECT_TRUE(close(compile(net.build({{"y", y}})).run({{"x", x}}).at("y"), expected, 0, 0));
  });
}

TEST(Chains, OfSlicesAlongAnOpenDimStayShort) {
  NetBuilder net;
  Value y = net.create_input(f32, {"n"}, "x");
  for (int64_t n = 0; n < kLength; ++n) y = net.slice(y, {0}, {1}, {-1});
  const Model model = compile(net.build({{"y", y}}));
  const Tensor x = Random().normal({2 * kLength + 1});
  EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), Reals{x.at(kLength).real()}, 0, 0));
  EXPECT_THAT([&] { model.run({{"x", Tensor(f32, {kLength})}}); }, throws<InputError>("slice"));
}

TEST(Chains, OfSlicesInAFileServeEveryLength) {
  OnnxWriter onnx;
  std::string y = onnx.input("x", f32, {"n"});
  const auto bound = [&](int64_t value) { return onnx.constant(Tensor::from({1}, Ints{value})); };
  for (int n = 0; n < 30; ++n) y = onnx.op("Slice", {y, bound(1), bound(-1)});
  onnx.output(y);
  const Model model = onnx.load();
  for (const int64_t length : {100, 61, 60, 41, 0}) {
    const Reals x = reals_of(Random().normal({length}));
    EXPECT_TRUE(close(model.run({{"x", floats({length}, x)}}).at("y"),
                      length > 60 ? Reals(x.begin() + 30, x.end() - 30) : Reals{}, 0, 0));
  }
}

TEST(Chains, OfShapeArithmeticLeaveTheSizeOpen) {
  OnnxWriter onnx;
  std::string size = onnx.op("Shape", {onnx.input("x", f32, {"n"})});
  const std::string one = onnx.constant(Tensor::from({1}, Ints{1}));
  for (int64_t n = 0; n < kLength; ++n) size = onnx.op("Add", {size, one});
  onnx.output(onnx.op("ConstantOfShape", {size}));
  on_a_small_stack([&] {
    const Model model = onnx.load();
    for (const int64_t length : {3, 8})
      EXPECT_EQ(model.run({{"x", Tensor(f32, {length})}}).at("y").size(), length + kLength);
    EXPECT_EQ(model.compilations(), 1);
  });
}

TEST(Chains, OfPoolsMayHalveAnOpenSizeThirtyTimes) {
  OnnxWriter onnx;
  std::string y = onnx.input("x", f32, {1, 1, "n"});
  for (int n = 0; n < 30; ++n) {
    y = onnx.op("MaxPool", {y},
                {{"kernel_shape", Ints{3}}, {"strides", Ints{2}}, {"auto_pad", "SAME_UPPER"}});
  }
  onnx.output(y);
  const Tensor x = Random().normal({1, 1, 1000});
  EXPECT_TRUE(
      close(onnx.load().run({{"x", x}}).at("y"), Reals{std::ranges::max(reals_of(x))}, 0, 0));
}

}  // namespace
}  // namespace cinter::test
