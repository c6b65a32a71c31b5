// Generated code against oneDNN over FC sizes, which `rows_from_which_onednn_wins` rests on.
#include "benchmarks/harness.h"

namespace cinter::bench {
namespace {

[[maybe_unused]] const bool kAdded = [] {
  const std::vector<FcSize> sizes = {
      {1, 128, 128},      {16, 128, 128},   {1024, 128, 128}, {1, 512, 512},    {16, 512, 512},
      {128, 512, 512},    {1024, 512, 512}, {1, 1024, 1024},  {16, 1024, 1024}, {128, 1024, 1024},
      {1024, 1024, 1024}, {16, 8192, 512},  {128, 8192, 512}, {512, 8192, 512}};
  for (const int threads : {1, 2}) {
    for (const FcSize& size : sizes) {
      for (const auto& [name, gemm] :
           {std::pair("jit", Gemm::jit), {"onednn", Gemm::onednn}, {"auto", Gemm::automatic}}) {
        add("crossover/" + size.name() + "/" + name, threads, size.flops(),
            [size, with = Options{.threads = threads, .gemm = gemm}] {
              return runs_of(size.program({}), with, random_tensor({size.rows, size.inner}));
            });
      }
    }
  }
  return true;
}();

}  // namespace
}  // namespace cinter::bench
