// The machine's own limits, which the other benchmarks are measured against and tuned by.
#include <array>
#include <chrono>
#include <thread>

#include "benchmarks/harness.h"
#include "cinter/lang.h"
#include "runtime/machine/target.h"

namespace cinter::bench {
namespace {

/// Multiply-adds on a register tile whose operands stay in L1.
void add_peak(int threads) {
  constexpr int64_t kRows = 6, kInner = 64, kRepeats = 2000;
  const runtime::Target target = runtime::Target::of({});
  const int64_t columns = target.vector_bytes() / 4 * (target.vector_registers() / 8);
  add("peak/fma/cinter", threads,
      2.0 * static_cast<double>(threads * kRows * columns * kInner * kRepeats), [=]() -> Call {
        using namespace lang;
        Function f("peak");
        const Axis core("core", threads), i("i", kRows), j("j", columns), again("again", kRepeats),
            k("k", kInner);
        const Buffer x = f.input("x", DType::f32, {kInner, kRows + columns + 10});
        const Buffer y = f.compute("y", {core, i, j}, sum({again, k}, x(k, columns + i) * x(k, j)));
        Schedule s(f, {y});
        s.tensorize(y, i, j);
        s.parallel(y, core);
        return [model = compile(s, {.threads = threads}),
                inputs = Tensors{{"x", random_tensor({kInner, kRows + columns + 10})}}] {
          model.run(inputs);
        };
      });
}

/// Sizes around the point where a second thread starts to pay, for `hlir::CostTable`.
void add_thread_sweeps(int threads) {
  for (const int64_t rows : {2, 4, 8, 16, 32, 64}) {
    const FcSize size{rows, 256, 256};
    add("threads/fc_" + size.name() + "/cinter", threads, size.flops(), [=] {
      return runs_of(size.program({}), {.threads = threads}, random_tensor({rows, size.inner}));
    });
  }
  for (const int64_t hidden : {48, 64, 96, 128, 192}) {
    add("threads/gru_h" + std::to_string(hidden) + "/cinter", threads, 0, [=] {
      NetBuilder net;
      const Value x = net.create_input(DType::f32, {"rows", 3 * hidden}, "x");
      const Value y = net.gru(x, net.constant(random_tensor({hidden, 3 * hidden}, hidden)));
      return runs_of(net.build({{"y", y}}), {.threads = threads}, random_tensor({200, 3 * hidden}));
    });
  }
}

/// A run after a pause, for runtime/threads/pacing.cc. With varying sizes, each run wakes the other
/// threads.
void add_paced(int threads, int pause_ms, bool varies) {
  const auto body = [=](benchmark::State& state) {
    Context context(compile(FcSize{1, 256, 256}.program({}), {.threads = threads}));
    std::array inputs = {Tensors{{"x", random_tensor({24, 256})}},
                         Tensors{{"x", random_tensor({varies ? 23 : 24, 256})}}};
    Tensors outputs;
    for ([[maybe_unused]] auto iteration : state) {
      std::this_thread::sleep_for(std::chrono::milliseconds(pause_ms));
      std::swap(inputs[0], inputs[1]);
      const auto start = std::chrono::steady_clock::now();
      context.run(inputs[0], outputs);
      state.SetIterationTime(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
  };
  const std::string name = "paced/" + std::to_string(pause_ms) + "ms/" +
                           (varies ? "varying" : "repeated") +
                           "/threads:" + std::to_string(threads);
  benchmark::RegisterBenchmark(name.c_str(), body)
      ->UseManualTime()
      ->Iterations(50)
      ->Unit(benchmark::kMicrosecond);
}

[[maybe_unused]] const bool kAdded = [] {
  for (const int threads : {1, 2}) {
    add_peak(threads);
    add_thread_sweeps(threads);
    for (const int pause_ms : {1, 4, 16}) {
      for (const bool varies : {false, true}) add_paced(threads, pause_ms, varies);
    }
  }
  return true;
}();

}  // namespace
}  // namespace cinter::bench
