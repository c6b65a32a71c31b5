// `Options::flush_denormals`, on every thread of a run and on no other.
#include "runtime/threads/denormals.h"

#include <omp.h>

#include <thread>

#include "tests/support/generated.h"

namespace cinter::test {
namespace {

constexpr float kDenormal = 1e-40F;
constexpr int64_t kRows = 512, kWidth = 256;

bool this_thread_flushes() {
  volatile float tiny = kDenormal;
  return tiny * 1024 == 0;
}

/// Large enough for threads. Each element of the result is one of x times 2^20.
Model amplifier(Gemm gemm, bool flushes) {
  Tensor weight(DType::f32, {kWidth, kWidth});
  for (int64_t n = 0; n < kWidth; ++n) weight.set(n * kWidth + n, 0x1p20);
  NetBuilder b;
  const Value y = b.matmul(b.create_input(DType::f32, {"rows", kWidth}, "x"), b.constant(weight));
  return compile(b.build({{"y", y}}), {.threads = 3, .gemm = gemm, .flush_denormals = flushes});
}

void expect_all(const Model& model, double expected) {
  const Tensor x = floats({kRows, kWidth}, Reals(kRows * kWidth, kDenormal));
  EXPECT_TRUE(close(model.run({{"x", x}}).at("y"), Reals(kRows * kWidth, expected), 0, 0));
}

TEST(Denormals, AreFlushedOnAllThreadsOfARunAndOnlyDuringIt) {
  if (!runtime::kCanFlushDenormals) GTEST_SKIP() << "this CPU has no such mode";
  for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
    const Model flushing = amplifier(gemm, true), keeping = amplifier(gemm, false);
    EXPECT_TRUE(gets_a_team_of(3, [&] { expect_all(flushing, 0); }));
    // A new caller, whose team starts during the run that flushes.
    std::jthread([&] {
      for (int round = 0; round < 2; ++round) {
        expect_all(flushing, 0);
        int flushers = 0;
#pragma omp parallel num_threads(3) reduction(+ : flushers)
        flushers += this_thread_flushes() ? 1 : 0;
        EXPECT_EQ(flushers, 0);
        expect_all(keeping, kDenormal * 0x1p20);
      }
    }).join();
  }
}

TEST(Denormals, AFailedRunRestoresTheModeToo) {
  if (!runtime::kCanFlushDenormals) GTEST_SKIP() << "this CPU has no such mode";
  NetBuilder b;
  const Value x = b.create_input(DType::i32, {1}, "x");
  const Model model = compile(b.build({{"y", b.divide(x, x)}}), {.flush_denormals = true});
  EXPECT_THAT([&] { model.run({{"x", Tensor(DType::i32, {1})}}); }, throws("division by zero"));
  EXPECT_FALSE(this_thread_flushes());
  const runtime::DenormalScope callers(runtime::kFlushDenormals);
  model.run({{"x", Tensor::from<int32_t>({1}, {1})}});
  EXPECT_TRUE(this_thread_flushes());
}

}  // namespace
}  // namespace cinter::test
