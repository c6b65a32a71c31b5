cmake_minimum_required(VERSION 3.25)
project(cinter VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A JIT tensor-expression compiler for CPUs")

option(CINTER_BUILD_TESTS "Build the tests, examples and benchmarks" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -fno-semantic-interposition
                    # GCC 12 reports these falsely inside libstdc++.
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

include(cmake/dependencies.cmake)

# One static library per layer, from every source file under its folder.
function(cinter_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/frontend/(cli/main.cc|python/)")
  add_library(cinter_${folder} STATIC ${sources})
  target_link_libraries(cinter_${folder} ${ARGN})
endfunction()

cinter_layer(runtime PUBLIC fmt::fmt PRIVATE OpenMP::OpenMP_CXX Threads::Threads)
target_include_directories(cinter_runtime PUBLIC include ${PROJECT_SOURCE_DIR})
cinter_layer(lang PUBLIC cinter_runtime PRIVATE PkgConfig::isl)

cinter_layer(backends PUBLIC cinter_lang PRIVATE ${CINTER_LLVM_LIBRARIES} cinter_onednn OpenMP::OpenMP_CXX)
target_include_directories(cinter_backends SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
cinter_layer(hlir PUBLIC cinter_lang)

protobuf_generate_cpp(wire_sources wire_headers
                      frontend/formats/onnx.proto frontend/formats/paddle.proto)
add_library(cinter_wire STATIC ${wire_sources})
target_link_libraries(cinter_wire PUBLIC protobuf::libprotobuf-lite)
target_include_directories(cinter_wire SYSTEM PUBLIC ${PROJECT_BINARY_DIR})

cinter_layer(frontend PUBLIC cinter_hlir cinter_backends
             PRIVATE cinter_wire nlohmann_json::nlohmann_json CLI11::CLI11)
target_compile_definitions(cinter_frontend PRIVATE CINTER_VERSION="${PROJECT_VERSION}")

add_executable(cinter_cli frontend/cli/main.cc)
target_link_libraries(cinter_cli PRIVATE cinter_frontend)
set_target_properties(cinter_cli PROPERTIES OUTPUT_NAME cinter)

if(CINTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
