# Each example checks its own result, so CTest runs them as tests.
foreach(name tagger custom_cell scheduled_matmul)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE cinter_frontend)
  add_test(NAME example.${name} COMMAND ${name})
endforeach()
