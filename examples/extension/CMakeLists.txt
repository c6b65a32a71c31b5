# A project of its own, which knows cinter only as an installed package. Copy the folder anywhere:
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/extension
cmake_minimum_required(VERSION 3.25)
project(extension LANGUAGES CXX)

find_package(cinter 0.1 REQUIRED)
add_executable(extension main.cc)
target_link_libraries(extension PRIVATE cinter::cinter)
