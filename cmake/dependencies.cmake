# Finds the system libraries. A missing one stops the build with the command that installs it.

function(cinter_require found package)
  if(NOT ${found})
    message(FATAL_ERROR "cinter needs ${package}. On Debian or Ubuntu: apt-get install ${package}")
  endif()
endfunction()

find_package(PkgConfig QUIET)
cinter_require(PKG_CONFIG_FOUND pkg-config)
find_package(Threads REQUIRED)
find_package(OpenMP QUIET COMPONENTS CXX)
cinter_require(OpenMP_CXX_FOUND "g++ (or libomp-dev for clang)")
find_package(fmt QUIET)
cinter_require(fmt_FOUND libfmt-dev)
pkg_check_modules(isl QUIET IMPORTED_TARGET isl>=0.25)
cinter_require(isl_FOUND libisl-dev)
find_library(MINIZIP_LIBRARY minizip) # Not every distribution describes it to pkg-config.
cinter_require(MINIZIP_LIBRARY libminizip-dev)
find_library(GMP_LIBRARY gmp) # isl links it, but Debian's package does not bring it.
cinter_require(GMP_LIBRARY libgmp-dev)
find_package(Protobuf QUIET)
cinter_require(Protobuf_FOUND libprotobuf-dev)
cinter_require(Protobuf_PROTOC_EXECUTABLE protobuf-compiler)
find_package(nlohmann_json QUIET)
cinter_require(nlohmann_json_FOUND nlohmann-json3-dev)
find_package(CLI11 QUIET)
cinter_require(CLI11_FOUND libcli11-dev)

# By file, because Debian's package configuration asks for OpenCL, which cinter does not use.
find_path(ONEDNN_INCLUDE_DIR dnnl.hpp HINTS ${ONEDNN_ROOT}/include)
find_library(ONEDNN_LIBRARY dnnl HINTS ${ONEDNN_ROOT}/lib)
cinter_require(ONEDNN_INCLUDE_DIR libdnnl-dev)
cinter_require(ONEDNN_LIBRARY libdnnl-dev)
add_library(cinter_onednn SHARED IMPORTED)
set_target_properties(cinter_onednn PROPERTIES IMPORTED_LOCATION ${ONEDNN_LIBRARY}
                      INTERFACE_INCLUDE_DIRECTORIES ${ONEDNN_INCLUDE_DIR})

find_package(LLVM 19.1 QUIET CONFIG HINTS /usr/lib/llvm-19)
cinter_require(LLVM_FOUND llvm-19-dev)
# Static components, because the shared libLLVM exports a second isl that would win over ours.
llvm_map_components_to_libnames(CINTER_LLVM_LIBRARIES orcjit scalaropts nativecodegen)
