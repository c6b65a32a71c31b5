cmake_minimum_required(VERSION 3.25)
project(cinter VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "A JIT tensor-expression compiler for CPUs")

option(CINTER_BUILD_TESTS "Build the tests, examples and benchmarks" OFF)
option(CINTER_BUILD_PYTHON "Build the Python package" OFF)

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
find_program(CCACHE ccache)
if(SKBUILD AND CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
# The cache tells builds apart by this.
add_link_options(LINKER:--build-id)

include(cmake/dependencies.cmake)

# One static library per layer, from every source file under its folder.
function(cinter_layer folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/frontend/(cli/main.cc|python/)|/runtime/call/exported")
  add_library(cinter_${folder} STATIC ${sources})
  target_link_libraries(cinter_${folder} ${ARGN})
endfunction()

cinter_layer(runtime PUBLIC fmt::fmt PRIVATE Threads::Threads)
target_compile_options(cinter_runtime PRIVATE -fopenmp-simd)
target_include_directories(cinter_runtime PUBLIC include ${PROJECT_SOURCE_DIR})
cinter_layer(lang PUBLIC cinter_runtime PRIVATE PkgConfig::isl)

cinter_layer(backends PUBLIC cinter_lang PRIVATE ${CINTER_LLVM_LIBRARIES} cinter_onednn
             OpenMP::OpenMP_CXX)
target_include_directories(cinter_backends SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
cinter_layer(hlir PUBLIC cinter_lang)

protobuf_generate_cpp(wire_sources wire_headers
                      frontend/formats/onnx.proto frontend/formats/paddle.proto)
add_library(cinter_wire STATIC ${wire_sources})
target_link_libraries(cinter_wire PUBLIC protobuf::libprotobuf-lite)
target_include_directories(cinter_wire SYSTEM PUBLIC ${PROJECT_BINARY_DIR})

cinter_layer(frontend PUBLIC cinter_hlir cinter_backends
             PRIVATE cinter_wire nlohmann_json::nlohmann_json CLI11::CLI11 ${MINIZIP_LIBRARY})
target_compile_definitions(cinter_frontend PRIVATE CINTER_VERSION="${PROJECT_VERSION}")

# What `cinter export` links into a library: every routine that generated code may call. C programs
# link the result, so these sources may use only the C library.
add_library(cinter_standalone STATIC
  runtime/call/exported.cc runtime/call/exported_streams.cc runtime/call/requests.cc
  runtime/machine/features.cc
  runtime/threads/signal.cc runtime/threads/team.cc runtime/routines/linalg.cc
  runtime/routines/selection.cc
  runtime/routines/sequences.cc runtime/routines/sort.cc runtime/routines/margins.cc
  runtime/routines/fourier.cc)
target_include_directories(cinter_standalone PRIVATE include ${PROJECT_SOURCE_DIR})
target_compile_options(cinter_standalone PRIVATE -fno-exceptions -fno-sanitize=all -fopenmp-simd)
set(standalone ${PROJECT_BINARY_DIR}/libcinter_standalone.a)
set(exported_header ${PROJECT_SOURCE_DIR}/runtime/call/exported.h)
set_source_files_properties(frontend/export/embedded.cc PROPERTIES
  OBJECT_DEPENDS "${standalone};${exported_header}"
  COMPILE_DEFINITIONS
    "CINTER_STANDALONE_ARCHIVE=\"${standalone}\";CINTER_EXPORTED_HEADER=\"${exported_header}\"")
add_dependencies(cinter_frontend cinter_standalone)

# The library that users link. The program uses it too, so that both find the same cache entries.
set(layers cinter_frontend cinter_backends cinter_hlir cinter_lang cinter_runtime)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(cinter SHARED ${objects})
add_library(cinter::cinter ALIAS cinter)
target_link_libraries(cinter PRIVATE cinter_frontend)
target_include_directories(cinter PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(cinter PUBLIC cxx_std_20)
target_link_options(cinter PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map
                    LINKER:--gc-sections,--as-needed,-Bsymbolic-functions)
# A sanitizer's own symbols come from the program.
if(NOT CMAKE_CXX_FLAGS MATCHES -fsanitize=)
  target_link_options(cinter PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(cinter PROPERTIES LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)

add_executable(cinter_cli frontend/cli/main.cc)
target_include_directories(cinter_cli PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cinter_cli PRIVATE cinter)
set_target_properties(cinter_cli PROPERTIES OUTPUT_NAME cinter EXPORT_NAME cli)

if(CINTER_BUILD_PYTHON)
  add_subdirectory(frontend/python)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()

if(CINTER_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
  add_subdirectory(benchmarks)
endif()
