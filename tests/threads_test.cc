// Threads that share models and compile at once, the caller's own threads, and forks.
#include <omp.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <latch>
#include <thread>

#include "runtime/call/abi.h"
#include "runtime/machine/quota.h"
#include "runtime/support.h"
#include "runtime/threads/crowding.h"
#include "tests/support/generated.h"
#include "tests/support/onnx_writer.h"
#include "tests/support/reference.h"

namespace cinter::test {
namespace {

using enum DType;

const int kRounds = is_full_size() ? 20 : 1;

/// A product that is large enough for threads, and its float64 result.
struct Layer {
  explicit Layer(uint64_t seed = 1) : weight(Random(seed).weight({64, 96})) {}

  Model compiled(Gemm gemm) const {
    NetBuilder net;
    const Value y = net.matmul(net.create_input(f32, {"rows", 64}, "x"), net.constant(weight));
    return compile(net.build({{"y", y}}), {.threads = 2, .gemm = gemm});
  }
  testing::AssertionResult is_in(const Tensors& outputs) const {
    return close(outputs.at("y"), expected);
  }

  Tensor weight;
  Tensors inputs = {{"x", Random().normal({301, 64})}};
  Tensor expected = reference_product(inputs.at("x"), weight);
};

/// Repeats "x" `count` times, and takes every `count`-th element. Each step needs a variant.
struct Repeater {
  Repeater() {
    OnnxWriter onnx;
    const std::string all =
        onnx.op("Tile", {onnx.input("x", f32, {2}), onnx.input("count", i64, {1})});
    const std::string zero = onnx.constant(Tensor(i64, {1}));
    onnx.output(onnx.op("Slice", {all, zero, onnx.op("Shape", {all}), zero, "count"}));
    path = folder.write("model.onnx", onnx.bytes());
  }

  static Tensors inputs(int64_t count) {
    return {{"x", floats({2}, {3, -4})}, {"count", Tensor::from({1}, Ints{count})}};
  }
  static Reals expected(int64_t count) { return {3, count % 2 == 0 ? 3. : -4.}; }

  TemporaryFolder folder;
  std::filesystem::path path;
};

/// Turns the cache on, in a folder of its own.
struct OwnCache {
  OwnCache() {
    setenv("CINTER_CACHE_DIR", folder.path().c_str(), 1);
    unsetenv("CINTER_CACHE_MB");
  }
  ~OwnCache() { setenv("CINTER_CACHE_MB", "0", 1); }

  TemporaryFolder folder;
};

void on_eight_threads(const std::function<void(size_t)>& work) {
  constexpr size_t kThreads = 8;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  for (size_t n = 0; n < kThreads; ++n) {
    threads.emplace_back([&, n] {
      start.arrive_and_wait();
      EXPECT_NO_THROW(work(n));
    });
  }
}

TEST(Threads, EightThatCompileAndRunAtOnceGiveTheSerialBits) {
  Random random;
  NetBuilder net;
  const Value h =
      net.fusion_gru(net.create_input(f32, {"rows", 24}, "x"),
                     net.constant(random.weight({24, 96})), net.constant(random.weight({32, 96})));
  const Program tagger =
      net.build({{"y", net.softmax(net.fc(h, net.constant(random.weight({32, 9}))))}});
  const Tensors words = {{"x", random.normal({400, 24}).set_offsets({0, 90, 90, 250, 400})}};
  const Layer layer;
  const Repeater repeater;
  const Model shared = compile(tagger, {.threads = 2, .gemm = Gemm::onednn});
  const std::vector<std::function<Tensors()>> jobs = {
      [&] { return compile(tagger, {.threads = 2, .gemm = Gemm::jit}).run(words); },
      [&] { return layer.compiled(Gemm::onednn).run(layer.inputs); },
      [&] { return load(repeater.path).run(Repeater::inputs(3)); },
      [&] { return shared.run(words); }};
  const auto serial = transformed(jobs, [](const auto& job) { return job().at("y"); });
  const auto all_jobs = [&](size_t thread) {
    for (size_t n = thread; n < thread + jobs.size(); ++n)
      EXPECT_TRUE(close(jobs[n % jobs.size()]().at("y"), serial[n % jobs.size()], 0, 0)) << n;
  };
  for (int round = 0; round < kRounds; ++round) {
    if (round % 2 == 1) on_eight_threads(all_jobs);
    // The threads race to fill the cache, and the later ones read it.
    const OwnCache cache;
    on_eight_threads(all_jobs);
    EXPECT_EQ(compile(tagger, {.gemm = Gemm::jit}).cache_hits(), 1);
  }
}

TEST(Threads, ShareTheVariantsOfAModelAndCompileEachOnce) {
  const Repeater repeater;
  for (int round = 0; round < kRounds; ++round) {
    const Model model = load(repeater.path);
    on_eight_threads([&](size_t thread) {
      for (size_t n = thread; n < thread + 12; ++n) {
        const auto count = static_cast<int64_t>(1 + n % 4);
        EXPECT_TRUE(close(model.run(Repeater::inputs(count)).at("y"), Repeater::expected(count)));
      }
    });
    EXPECT_EQ(model.compilations(), 4);
  }
}

TEST(Threads, CancelOnlyTheRunsThatTheyMean) {
  NetBuilder b;
  const auto is_positive = [&](const Values& x) {
    return b.greater_than(x[0], b.fill_constant({}, 0.0F));
  };
  const auto lower = [&](const Values& x) { return Values{b.scale(x[0], 1, -1)}; };
  const Value last = b.while_loop(is_positive, lower, {b.create_input(f32, {}, "x")})[0];
  const Model model = compile(b.build({{"y", last}}));
  Context endless(model), other(model);
  std::atomic<bool> has_ended = false;
  const std::jthread running([&] {
    Tensors outputs;
    EXPECT_THROW(endless.run({{"x", floats({}, {1e30})}}, outputs), CancelledError);
    has_ended = true;
  });
  const std::jthread cancelling([&] {
    while (!has_ended) endless.cancel();
  });
  Tensors outputs;
  do {
    other.run({{"x", floats({}, {1000.5})}}, outputs);
    EXPECT_TRUE(close(outputs.at("y"), Reals{-0.5}));
  } while (!has_ended);
}

TEST(Threads, AVariantThatIsEvictedGoesOnServingItsContext) {
  const Repeater repeater;
  const Model model = load(repeater.path);
  Context context(model);
  Tensors outputs;
  context.run(Repeater::inputs(1), outputs);
  {
    const std::jthread running([&](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::yield())
        context.run(Repeater::inputs(1), outputs);
    });
    for (int64_t count = 2; count <= 20; ++count) model.run(Repeater::inputs(count));
  }
  context.run(Repeater::inputs(1), outputs);
  EXPECT_TRUE(close(outputs.at("y"), Repeater::expected(1)));
  EXPECT_EQ(model.compilations(), 20);
  model.run(Repeater::inputs(1));
  EXPECT_EQ(model.compilations(), 21) << "the first variant was never evicted";
}

TEST(Threads, AModelOutlivesTheThreadThatCompiledAndFirstRanIt) {
  const Layer layer;
  for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
    std::optional<Model> model;
    std::thread([&] { model.emplace(layer.compiled(gemm)).run(layer.inputs); }).join();
    std::thread([&] { EXPECT_TRUE(layer.is_in(model->run(layer.inputs))); }).join();
  }
}

/// Runs into a buffer of NaNs, so that a share that nobody computes shows.
Tensors run_on(const Model& model, const Layer& layer, int threads) {
  Context context(model);
  context.set_threads(threads);
  Tensors outputs = {{"y", floats(layer.expected.shape(), Reals(layer.expected.size(), NAN))}};
  context.run(layer.inputs, outputs);
  return outputs;
}

TEST(Threads, AnyCountCoversEveryElement) {
  const Layer layer;
  for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
    const Model model = layer.compiled(gemm);
    for (const int threads : {1, 7, 3, 2})
      EXPECT_TRUE(layer.is_in(run_on(model, layer, threads))) << threads;
    EXPECT_TRUE(gets_a_team_of(2, [&] { run_on(model, layer, 7); }));
  }
}

TEST(OpenMp, TheCallersOwnSettingsNeitherMatterNorChange) {
#ifdef __SANITIZE_THREAD__
  GTEST_SKIP() << "the sanitizer cannot see how libgomp orders its threads";
#endif
  const Layer layer;
  for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
    const Model model = layer.compiled(gemm);
    const auto is_right = [&] { return layer.is_in(run_on(model, layer, 16)); };
#pragma omp parallel num_threads(2)
    EXPECT_TRUE(is_right()) << "inside the caller's region";
    omp_set_dynamic(1);
    EXPECT_TRUE(is_right()) << "with teams that follow the load";
    omp_set_dynamic(0);
    const int levels = omp_get_max_active_levels(), threads = omp_get_max_threads();
    omp_set_max_active_levels(0);
    omp_set_num_threads(5);
    EXPECT_TRUE(is_right()) << "with teams turned off";
    EXPECT_EQ(omp_get_max_threads(), 5);
    omp_set_num_threads(threads);
    omp_set_max_active_levels(levels);
  }
}

TEST(Threads, ThoseThatWaitLongSleepAndAreWoken) {
  using namespace std::chrono_literals;
  // Each round, another thread comes late to the barrier, and then to the end.
  std::array<int64_t, 3> asleep{};
  const runtime::Task task = [](const void* times, int64_t rank, int64_t size,
                                runtime::Barrier* barriers) {
    const int64_t before = runtime::nanoseconds_asleep();
    for (int64_t late = 0; late < size; ++late) {
      if (rank == late) std::this_thread::sleep_for(50ms);
      runtime::cinter_barrier(barriers, rank, size);
    }
    static_cast<int64_t*>(const_cast<void*>(times))[rank] = runtime::nanoseconds_asleep() - before;
    if (rank > 0) std::this_thread::sleep_for(5ms);
  };
  std::jthread([&] { runtime::cinter_parallel(task, asleep.data(), 3); }).join();
  EXPECT_THAT(asleep, testing::Each(testing::Gt(0)));
}

TEST(Crowding, HalvesATeamAndTriesAgainEverLessOften) {
  constexpr int64_t kMillisecond = 1'000'000;
  runtime::Crowding crowding;
  EXPECT_FALSE(crowding.limits(runtime::kMaxThreads));
  int64_t now = 1000 * kMillisecond;
  const auto rest_after_crowding = [&] {
    const int64_t start = now += runtime::Crowding::kWindow;
    crowding.note(8, now);
    while (crowding.limit(now) == 4) now += kMillisecond;
    EXPECT_FALSE(crowding.limits(8));
    return (now - start) / kMillisecond;
  };
  for (const int64_t rest : {12, 24, 48, 96, 192, 384, 768, 768})
    EXPECT_EQ(rest_after_crowding(), rest);
  now += 5000 * kMillisecond;
  EXPECT_EQ(rest_after_crowding(), 12) << "after a quiet time";
}

TEST(Threads, AFailureInAParallelLoopReachesTheCallerAndTheNextRunWorks) {
  constexpr int64_t kCount = 1 << 18;
  NetBuilder net;
  const Value ids = net.create_input(i64, {"n"}, "ids");
  const Value y = net.gather(net.constant(floats({2}, {10, 20})), ids);
  Context context(compile(net.build({{"y", y}}), {.threads = 4}));
  Tensors outputs;
  for (const int64_t position : {int64_t{0}, kCount / 2, kCount - 1}) {
    Tensor given(i64, {kCount});
    given.set(position, 7);
    EXPECT_THAT([&] { context.run({{"ids", given}}, outputs); }, throws<InputError>("index 7"));
    given.set(position, 1);
    context.run({{"ids", given}}, outputs);
    const auto got = outputs.at("y").values<float>();
    EXPECT_EQ(got[position], 20);
    EXPECT_EQ(std::ranges::count(got, 10), kCount - 1);
  }
  EXPECT_TRUE(gets_a_team_of(4, [&] { context.run({{"ids", Tensor(i64, {kCount})}}, outputs); }));
}

TEST(Threads, TheDefaultCountFollowsTheAffinityMask) {
  std::thread([] {
    NetBuilder net;
    const Program program = net.build({{"y", net.abs(net.create_input(f32, {1}, "x"))}});
    cpu_set_t all{}, one{};
    ASSERT_EQ(sched_getaffinity(0, sizeof all, &all), 0);
    EXPECT_EQ(Context(compile(program)).threads(),
              std::min<int64_t>(CPU_COUNT(&all), runtime::cpu_quota().value_or(CPU_SETSIZE)));
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    const Model model = compile(program);
    EXPECT_EQ(Context(model).threads(), 1);
    EXPECT_TRUE(close(model.run({{"x", floats({1}, {-3})}}).at("y"), Reals{3}));
  }).join();
}

TEST(Threads, TheQuotaIsTheTightestOfTheEnclosingGroups) {
  const auto quota = [](const std::string& groups, std::map<std::string, std::string> files) {
    const TemporaryFolder root;
    files["../../../proc/self/cgroup"] = groups;
    for (const auto& [name, text] : files) {
      const auto path = (root.path() / "sys/fs/cgroup" / name).lexically_normal();
      create_directories(path.parent_path());
      root.write(path.lexically_relative(root.path()), text);
    }
    return runtime::cpu_quota(root.path());
  };
  EXPECT_EQ(quota("", {}), std::nullopt);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(quota("0::/\n", {{"cpu.max", "150000 100000\n"}}), 2);
  EXPECT_EQ(quota("0::/a/b\n", {{"a/cpu.max", "300000 100000\n"}, {"a/b/cpu.max", "5 1\n"}}), 3);
  const auto version_1 = [&](const std::string& folder, const std::string& microseconds) {
    return quota("3:cpuset:/other\n2:cpu,cpuacct:/job\n",
                 {{folder + "/cpu.cfs_quota_us", microseconds},
                  {folder + "/cpu.cfs_period_us", "100000\n"}});
  };
  EXPECT_EQ(version_1("cpu/job", "400000\n"), 4);
  EXPECT_EQ(version_1("cpu/job", "-1\n"), std::nullopt);
  EXPECT_EQ(version_1("cpu/other", "400000\n"), std::nullopt);
  EXPECT_EQ(version_1("cpu", "50000\n"), 1) << "a container sees its own group as the root";
}

/// The child's wait status, which is 0 if `work` returned true. An alarm ends a child that hangs.
int status_of_child(const std::function<bool()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(300);
    [&]() noexcept { _exit(work() ? 0 : 1); }();
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

TEST(Fork, AChildMayExitInTheMiddleOfAJob) {
  const runtime::Task task = [](const void*, int64_t rank, int64_t size,
                                runtime::Barrier* barriers) {
    if (rank == 0) std::exit(0);
    runtime::cinter_barrier(barriers, rank, size);
  };
  const auto work = [&] {
    runtime::cinter_parallel(task, nullptr, 2);
    return false;
  };
  EXPECT_EQ(status_of_child(work), 0);
}

TEST(Fork, AChildRunsWhatItsParentRanOnThreadsAndCompiles) {
  const Layer layer, other(2);
  for (const Gemm gemm : {Gemm::jit, Gemm::onednn}) {
    const Model model = layer.compiled(gemm);
    const auto work = [&] {
      return layer.is_in(model.run(layer.inputs)) &&
             other.is_in(other.compiled(gemm).run(other.inputs));
    };
    EXPECT_TRUE(gets_a_team_of(2, [&] {
      model.run(layer.inputs);
      EXPECT_EQ(status_of_child([&] { return work() && status_of_child(work) == 0; }), 0);
    }));
  }
}

TEST(Fork, AChildNeverWaitsForWhatOtherThreadsWereDoing) {
  const Layer layer;
  const Repeater repeater;
  const Model product = layer.compiled(Gemm::onednn), repeats = load(repeater.path);
  const auto keep = [](const std::function<void(int64_t)>& work) {
    return std::jthread([work](const std::stop_token& stop) {
      for (int64_t n = 0; !stop.stop_requested(); ++n) work(n);
    });
  };
  const std::array busy = {
      keep([&](int64_t) { layer.compiled(Gemm::jit); }),
      keep([&](int64_t n) { repeats.run(Repeater::inputs(1 + n % 40)); }),
      keep([&](int64_t n) { product.run({{"x", Tensor(f32, {1 + n % 2000, 64})}}); })};
  const auto work = [&] {
    return close(repeats.run(Repeater::inputs(50)).at("y"), Repeater::expected(50)) &&
           layer.is_in(product.run(layer.inputs)) &&
           layer.is_in(layer.compiled(Gemm::jit).run(layer.inputs));
  };
  for (int n = 0; n < 3 * kRounds; ++n) ASSERT_EQ(status_of_child(work), 0);
}

}  // namespace
}  // namespace cinter::test
