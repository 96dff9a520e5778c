cmake_minimum_required(VERSION 3.25)
project(swing_up LANGUAGES CXX)

find_package(wick REQUIRED)
add_executable(swing_up main.cc)
target_link_libraries(swing_up PRIVATE wick::wick)
