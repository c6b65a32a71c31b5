# Every build compiles these, so that they stay in step with the library. Only the asan preset has
# the coverage that they need to run.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
if(NOT CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_library(fuzz_sources OBJECT ${sources})
  target_link_libraries(fuzz_sources PRIVATE cinter_test_support)
  return()
endif()

add_executable(fuzz_seeds seeds.cc)
add_executable(fuzz_npy npy.cc)
add_executable(fuzz_onnx onnx.cc model.cc mutate.cc)
add_executable(fuzz_paddle paddle.cc model.cc mutate.cc)
target_link_libraries(fuzz_seeds PRIVATE cinter_test_support)
foreach(reader npy onnx paddle)
  target_link_libraries(fuzz_${reader} PRIVATE cinter_test_support -fsanitize=fuzzer)
endforeach()
# Only the library's coverage should guide a fuzzer.
set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "-O1;-fno-sanitize=fuzzer-no-link")
