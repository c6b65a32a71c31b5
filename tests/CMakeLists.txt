find_package(GTest QUIET)
cinter_require(GTest_FOUND "libgtest-dev libgmock-dev")
find_package(rapidcheck QUIET)
cinter_require(rapidcheck_FOUND librapidcheck-dev)

# Unoptimised, since most of a test's time is spent in the library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS support/*.cc)
add_library(cinter_test_support OBJECT ${sources})
target_link_libraries(cinter_test_support PUBLIC cinter_frontend cinter_wire GTest::gmock
                      rapidcheck nlohmann_json::nlohmann_json)
target_compile_options(cinter_test_support PUBLIC -O0)
target_compile_definitions(cinter_test_support PUBLIC CINTER_PROGRAM="$<TARGET_FILE_NAME:cinter_cli>")

# One binary, since each links LLVM.
set(CINTER_TEST_FILES *_test.cc CACHE STRING "Patterns for the files of cinter_tests")
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${CINTER_TEST_FILES})
add_executable(cinter_tests ${sources})
target_link_libraries(cinter_tests PRIVATE cinter_test_support GTest::gmock_main)
set_target_properties(cinter_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(cinter_tests cinter_cli)
# Only for the tests that read the source tree, so that checkouts share the others in ccache.
set_property(SOURCE onnx_suite_test.cc support/expected_file.cc
             APPEND PROPERTY COMPILE_DEFINITIONS CINTER_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_property(SOURCE vector_math_test.cc APPEND PROPERTY COMPILE_OPTIONS -O3 -fopenmp-simd)
set_property(SOURCE denormals_test.cc threads_test.cc
             APPEND PROPERTY COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})

include(GoogleTest)
gtest_discover_tests(cinter_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)

# The conformance suites again, for the other instruction sets and GEMM back ends.
foreach(setting avx512/jit avx512/onednn avx2/jit avx2/onednn portable/jit)
  cmake_path(GET setting PARENT_PATH isa)
  cmake_path(GET setting FILENAME gemm)
  add_test(NAME conformance.${isa}.${gemm} COMMAND cinter_tests --gtest_brief=1 --gtest_filter=*Conformance*)
  set_tests_properties(conformance.${isa}.${gemm} PROPERTIES
                       ENVIRONMENT "CINTER_TEST_ISA=${isa};CINTER_TEST_GEMM=${gemm}"
                       SKIP_REGULAR_EXPRESSION "this CPU lacks the ISA" COST 1000)
endforeach()

# A test builds these against the installed package. This is for clang-tidy.
add_library(cinter_compat OBJECT EXCLUDE_FROM_ALL compat/use_cpp.cc compat/use_c.c)
target_link_libraries(cinter_compat PRIVATE cinter)

add_subdirectory(fuzz)
if(CINTER_BUILD_PYTHON)
  add_subdirectory(python)
endif()
