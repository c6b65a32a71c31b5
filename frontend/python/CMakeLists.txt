# Puts the package together in python/cinter of the build folder, from where it can be imported.
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module
             ${SKBUILD_SABI_COMPONENT} OPTIONAL_COMPONENTS NumPy)
cinter_require(Python_FOUND python3-dev)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind QUIET CONFIG)
if(NOT nanobind_FOUND OR NOT Python_NumPy_VERSION VERSION_GREATER_EQUAL 2)
  message(FATAL_ERROR "cinter needs: ${Python_EXECUTABLE} -m pip install nanobind 'numpy>=2'")
endif()

set(package ${PROJECT_BINARY_DIR}/python/cinter)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/cinter
     cinter/*.py cinter/*.pyi cinter/py.typed)
foreach(file IN LISTS sources)
  configure_file(cinter/${file} ${package}/${file} COPYONLY)
endforeach()

set(methods ${PROJECT_SOURCE_DIR}/include/cinter/net_builder_methods.inc)
set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generate_operators.py)
add_custom_command(OUTPUT operators.inc ${package}/_operators.py DEPENDS ${generator} ${methods}
  COMMAND Python::Interpreter ${generator} ${methods} operators.inc ${package}/_operators.py)

nanobind_add_module(cinter_python STABLE_ABI NB_STATIC NB_DOMAIN cinter
                    arrays.cc builder.cc interface.cc module.cc programs.cc running.cc operators.inc)
target_include_directories(cinter_python PRIVATE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(cinter_python SYSTEM PRIVATE ${nanobind_ROOT}/../include
                           ${Python_NumPy_INCLUDE_DIRS})
# An RPATH, unlike a RUNPATH, lets the interpreter's own apply too. Under conda that finds the newer
# libstdc++ that packages imported later need.
target_link_options(cinter_python PRIVATE LINKER:--disable-new-dtags)
set_target_properties(cinter_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

if(NOT SKBUILD)
  target_link_libraries(cinter_python PRIVATE cinter fmt::fmt)
else()
  # One file that exports nothing of its LLVM or of a static libstdc++.
  target_link_libraries(cinter_python PRIVATE cinter_frontend)
  target_link_options(cinter_python PRIVATE LINKER:--exclude-libs,ALL,--gc-sections,--as-needed)
  install(TARGETS cinter_python LIBRARY DESTINATION cinter)
  install(DIRECTORY cinter DESTINATION . PATTERN __pycache__ EXCLUDE)
  install(FILES ${package}/_operators.py DESTINATION cinter)
endif()
