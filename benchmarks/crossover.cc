// Generated code against oneDNN, for the thresholds in `hlir::CostTable`.
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

Call fc_runs(const FcSize& size, const Options& options) {
  return runs_of(size.program({}), options, random_tensor({size.rows, size.inner}));
}

/// The right operand is an input too, as in attention.
Call matmul_runs(const FcSize& size, const Options& options) {
  NetBuilder net;
  const Value x = net.create_input(DType::f32, {"rows", size.inner}, "x");
  const Value y = net.matmul(x, net.create_input(DType::f32, {size.inner, size.columns}, "w"));
  return runs_of(net.build({{"y", y}}), options,
                 Tensors{{"x", random_tensor({size.rows, size.inner})},
                         {"w", random_tensor({size.inner, size.columns})}});
}

void add_sweep(const std::string& kind, Call (*runs)(const FcSize&, const Options&),
               const std::vector<FcSize>& sizes) {
  for (const int threads : {1, 2}) {
    for (const FcSize& size : sizes) {
      for (const auto& [name, gemm] :
           {std::pair("jit", Gemm::jit), {"onednn", Gemm::onednn}, {"auto", Gemm::automatic}}) {
        add("crossover/" + kind + " " + size.name() + "/" + name, threads, size.flops(),
            [runs, size, with = Options{.threads = threads, .gemm = gemm}] {
              return runs(size, with);
            });
      }
    }
  }
}

[[maybe_unused]] const bool kAdded = [] {
  add_sweep("fc", fc_runs,
            {{1, 128, 128},
             {16, 128, 128},
             {1024, 128, 128},
             {16, 512, 512},
             {128, 512, 512},
             {1, 1024, 1024},
             {128, 1024, 1024},
             {1024, 1024, 1024}});
  add_sweep("matmul", matmul_runs,
            {{128, 128, 64}, {512, 512, 64}, {8, 1024, 1024}, {64, 1024, 1024}, {256, 1024, 1024}});
  return true;
}();

}  // namespace
}  // namespace cinter::bench
