cmake_minimum_required(VERSION 3.25)
project(wick VERSION 0.2.0 DESCRIPTION "Reinforcement learning in C++20 on LibTorch" LANGUAGES CXX)

option(WICK_DEVELOPER "Add the tests, examples and benchmarks, and make warnings errors" OFF)
option(WICK_INSTALL "Add the rules for installing and packaging" ${PROJECT_IS_TOP_LEVEL})
set(WICK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

include(cmake/library.cmake)
add_subdirectory(bindings)

if(WICK_INSTALL)
  include(cmake/install.cmake)
endif()
if(WICK_DEVELOPER)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
