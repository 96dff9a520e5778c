cmake_minimum_required(VERSION 3.25)
project(carts LANGUAGES C)

find_package(wick REQUIRED)
add_executable(carts carts.c)
target_link_libraries(carts PRIVATE wick::c m)
