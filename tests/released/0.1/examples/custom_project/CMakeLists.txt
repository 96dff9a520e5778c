cmake_minimum_required(VERSION 3.25)
project(custom LANGUAGES CXX)

set(WICK_GIT_URL "" CACHE STRING "Build Wick from this repository, instead of finding it")
set(WICK_GIT_TAG main CACHE STRING "The branch, tag or commit to build")

if(WICK_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(wick GIT_REPOSITORY ${WICK_GIT_URL} GIT_TAG ${WICK_GIT_TAG})
  FetchContent_MakeAvailable(wick)
else()
  find_package(wick REQUIRED)
endif()
find_package(Eigen3 REQUIRED NO_MODULE)

add_executable(custom main.cc)
target_link_libraries(custom PRIVATE wick::wick Eigen3::Eigen)

add_executable(custom_test custom_test.cc)
target_link_libraries(custom_test PRIVATE wick::wick Eigen3::Eigen)
enable_testing()
add_test(NAME custom_test COMMAND custom_test)
