#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>

#include "cinter/lang.h"
#include "lang/expr.h"
#include "tests/support/reference.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

// Counts what the product allocates. Tensors and workspaces go through here too, for their owners.
void* operator new(size_t bytes) {
  ++allocations;
  if (void* memory = std::malloc(bytes)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }

namespace cinter::test {
namespace {

constexpr int64_t kHidden = 128;

Model tagger() {
  Random random;
  NetBuilder net;
  const auto weight = [&](int64_t rows, int64_t columns) {
    return net.constant(random.weight({rows, columns}));
  };
  const Value x = net.create_input(DType::f32, {"rows", kHidden}, "x");
  const Value h = net.multi_gru(x, {weight(kHidden, 3 * kHidden), weight(kHidden, 3 * kHidden)},
                                {weight(kHidden, 3 * kHidden), weight(kHidden, 3 * kHidden)});
  return compile(net.build({{"y", net.fc(h, weight(2 * kHidden, 9))}}),
                 {.threads = 2, .gemm = Gemm::jit});
}

Tensors batch(int64_t sequences, int64_t length) {
  Ints offsets;
  for (int64_t n = 0; n <= sequences; ++n) offsets.push_back(n * length);
  return {{"x", Random().normal({sequences * length, kHidden}).set_offsets(offsets)}};
}

TEST(Runs, AWarmOneAllocatesNothing) {
  Context context(tagger());
  const Tensors large = batch(4, 20), small = batch(2, 7);
  Tensors outputs;
  const int64_t cold = allocations;
  context.run(large, outputs);
  const int64_t warm = allocations;
  ASSERT_GT(warm, cold) << "the counter does not see the product's allocations";
  for (const Tensors* inputs : {&large, &small, &large}) context.run(*inputs, outputs);
  EXPECT_EQ(allocations, warm);
}

TEST(Runs, TheWorkspaceGrowsLinearly) {
  const Model model = tagger();
  const auto workspace = [&](int64_t sequences, int64_t length) {
    Context context(model);
    Tensors outputs;
    context.run(batch(sequences, length), outputs);
    return context.workspace_bytes();
  };
  EXPECT_LE(workspace(40, 10), 10 * workspace(4, 10));
  EXPECT_LE(workspace(4, 100), 10 * workspace(4, 10));
}

TEST(Runs, AForkedChildGetsTheRightResult) {
  const Model model = tagger();
  const Tensors inputs = batch(4, 50);
  const Tensor expected = model.run(inputs).at("y");
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(close(model.run(inputs).at("y"), expected) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(Runs, GiveTheSameBitsAtEveryThreadCount) {
  Context context(tagger());
  const Tensors inputs = batch(7, 30);
  Tensors first, later;
  context.set_threads(1);
  context.run(inputs, first);
  for (const int threads : {2, 3, 8}) {
    context.set_threads(threads);
    context.run(inputs, later);
    EXPECT_TRUE(close(later.at("y"), first.at("y"), 0, 0)) << threads;
  }
}

// $CINTER_TEST_EVERY_FLOAT makes this try all 2^32 inputs, which takes some minutes for each.
TEST(VectorMathConformance, StaysWithinItsErrorBounds) {
  using lang::ScalarOp;
  const std::vector<std::tuple<ScalarOp, double (*)(double), double>> bounds = {
      {ScalarOp::exp, std::exp, 2},     {ScalarOp::expm1, std::expm1, 3},
      {ScalarOp::log, std::log, 2},     {ScalarOp::log1p, std::log1p, 3},
      {ScalarOp::sigmoid, logistic, 4}, {ScalarOp::tanh, std::tanh, 4},
      {ScalarOp::erf, std::erf, 8}};
  const uint64_t stride = std::getenv("CINTER_TEST_EVERY_FLOAT") != nullptr ? 1 : 8191;
  for (const auto& [op, exact, bound] : bounds) {
    lang::Function f("math");
    const lang::Axis i("i", "n");
    const lang::Buffer y =
        f.compute("y", {i}, lang::apply(op, {f.input("x", DType::f32, {"n"})(i)}));
    lang::Schedule s(f, {y});
    s.vectorize(y, i);
    const Model model = compile(s, options());
    double worst = 0;
    for (uint64_t bits = 0; bits >> 32 == 0;) {
      std::vector<float> x = {0, -1, 1, 100, -100, 1e-6, INFINITY, -INFINITY, NAN};
      for (; bits >> 32 == 0 && x.size() < 1 << 20; bits += stride)
        x.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
      const Tensor result = model.run({{"x", Tensor::from({std::ssize(x)}, x)}}).at("y");
      const float* got = result.values<float>().data();
      for (const float input : x) {
        const double right = exact(input), value = *got++;
        if (value == static_cast<float>(right) || (std::isnan(right) && std::isnan(value)))
          continue;
        // Results among the denormals need only be as close as the smallest normal number.
        const double unit =
            std::abs(right) < 0x1p-126 ? 0x1p-126 : std::ldexp(1.0, std::ilogb(right) - 23);
        const double error = std::abs(value - right) / unit;
        if (!(error <= bound) || std::isinf(input))
          FAIL() << lang::name_of(op) << " of " << input << " is " << value;
        worst = std::max(worst, error);
      }
    }
    std::printf("%s: at most %.2f units in the last place\n",
                std::string(lang::name_of(op)).c_str(), worst);
  }
}

}  // namespace
}  // namespace cinter::test
