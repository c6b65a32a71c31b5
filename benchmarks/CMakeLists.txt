find_package(benchmark QUIET)
cinter_require(benchmark_FOUND libbenchmark-dev)

add_executable(cinter_benchmarks kernels.cc chains.cc crossover.cc peak.cc onednn_peers.cc
                                 ragged.cc denormals.cc convolutions.cc)
target_link_libraries(cinter_benchmarks PRIVATE cinter_frontend cinter_onednn OpenMP::OpenMP_CXX
                                                benchmark::benchmark_main)
set_target_properties(cinter_benchmarks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# One pass over a few, so that they keep working. Nothing is timed in a test.
add_test(NAME benchmarks.run COMMAND cinter_benchmarks --benchmark_min_time=0.001
                                     "--benchmark_filter=(37x53x101|bi_h32).*/threads:1")
