#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <cstring>

#include "runtime/support.h"
#include "runtime/threads/pacing.h"
#include "tests/support/generated.h"
#include "tests/support/reference.h"

namespace {
std::atomic<int64_t> allocations = 0;
}

// Counts what the product allocates. Tensors and workspaces go through here too, for their owners.
// A sanitizer has its own version of each form that is not replaced, and it would not pair with
// these.
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes);
}
void* operator new(size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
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

TEST(Runs, NorDoesAFrameOfAWarmStream) {
  NetBuilder net;
  const Value next =
      net.add(net.create_input(DType::f32, {2}, "x"), net.create_input(DType::f32, {2}, "total"));
  Stream stream(compile(net.build({{"y", net.abs(next)}, {"next", next}})), {{"next", "total"}});
  const Tensors frame = {{"x", floats({2}, {1, -2})}};
  Tensors outputs;
  for (int n = 0; n < 3; ++n) stream.run(frame, outputs);
  const int64_t warm = allocations;
  for (int n = 0; n < 3; ++n) stream.run(frame, outputs);
  EXPECT_EQ(allocations, warm);
  EXPECT_TRUE(close(outputs.at("y"), Reals{6, 12}));
}

TEST(Pacing, OnlyAShortRunThatRepeatsAfterAPauseStartsAlone) {
  using namespace std::chrono_literals;
  runtime::Pacing pacing;
  runtime::Pacing::Clock::time_point now;
  const auto is_alone = [&](int64_t size, auto pause, auto duration) {
    const bool alone = pacing.starts_alone(&pacing, {&size, 1}, now += pause);
    pacing.finish(now += duration);
    return alone;
  };
  EXPECT_FALSE(is_alone(7, 30ms, 50us)) << "nothing is known of the first";
  EXPECT_TRUE(is_alone(7, 30ms, 900us));
  EXPECT_TRUE(is_alone(7, 30ms, 50us)) << "one slow run is no reason to change";
  EXPECT_FALSE(is_alone(7, 10us, 50us)) << "back to back";
  EXPECT_FALSE(is_alone(8, 30ms, 5ms)) << "other sizes";
  EXPECT_FALSE(is_alone(8, 30ms, 5ms)) << "long";
}

TEST(TeamTrial, FollowsTheFasterWayAndSeldomTriesTheOther) {
  using namespace std::chrono_literals;
  runtime::TeamTrial trial;
  const auto share_alone = [&](auto alone, auto together) {
    constexpr int kRuns = 100'000;
    double count = 0;
    for (int n = 0; n < kRuns; ++n) {
      count += trial.goes_alone() ? 1 : 0;
      trial.finish(trial.goes_alone() ? alone : together);
    }
    return count / kRuns;
  };
  EXPECT_LT(share_alone(100us, 60us), 0.002);
  EXPECT_GT(share_alone(100us, 140us), 0.97) << "the cores have moved apart";
  EXPECT_LT(share_alone(100us, 60us), 0.03) << "and back";
  EXPECT_EQ(share_alone(20ms, 30ms), 0) << "a long run is never put at risk";
}

TEST(Runs, TheWorkspaceGrowsLinearly) {
  const Model model = tagger();
  const auto workspace = [&](int64_t sequences, int64_t length) {
    Context context(model);
    Tensors outputs;
    context.run(batch(sequences, length), outputs);
    return context.workspace_bytes();
  };
  ASSERT_GT(workspace(40, 10), workspace(4, 10));
  EXPECT_LE(workspace(40, 10), 10 * workspace(4, 10));
  EXPECT_LE(workspace(4, 100), 10 * workspace(4, 10));
}

TEST(Runs, GiveTheSameBitsAtEveryThreadCount) {
  Context context(tagger());
  const Tensors inputs = batch(7, 30);
  Tensors first;
  context.set_threads(1);
  context.run(inputs, first);
  for (const int threads : {2, 3, 8}) {
    context.set_threads(threads);
    // Another batch first, so that a share that nobody computes does not keep the right bits.
    Tensors later;
    context.run(batch(30, 7), later);
    EXPECT_TRUE(gets_a_team_of(2, [&] { context.run(inputs, later); }));
    EXPECT_TRUE(close(later.at("y"), first.at("y"), 0, 0)) << threads;
  }
}

}  // namespace
}  // namespace cinter::test
