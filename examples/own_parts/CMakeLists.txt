cmake_minimum_required(VERSION 3.25)
project(own_parts LANGUAGES CXX)

find_package(wick REQUIRED)

foreach(program own_parts dyna)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE wick::wick)
endforeach()
