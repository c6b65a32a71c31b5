# A project of its own, which knows cinter only as an installed package.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES C CXX)

find_package(cinter 0.1 REQUIRED)
add_executable(from_cpp main.cc)
add_executable(from_c main.c)
target_link_libraries(from_cpp PRIVATE cinter::cinter)
target_link_libraries(from_c PRIVATE cinter::cinter)
