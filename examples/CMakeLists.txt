# Each example checks its own result, so CTest runs them as tests.
foreach(name tagger custom_cell scheduled_matmul)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE cinter_frontend)
  add_test(NAME example.${name} COMMAND ${name})
endforeach()

# A test builds this against the installed package. This is for clang-tidy.
add_library(cinter_extension OBJECT EXCLUDE_FROM_ALL extension/main.cc)
target_link_libraries(cinter_extension PRIVATE cinter_frontend)
