cmake_minimum_required(VERSION 3.25)
project(rooms LANGUAGES Fortran)

find_package(wick REQUIRED)
add_executable(rooms rooms.F90 ${wick_FORTRAN_SOURCE})
target_link_libraries(rooms PRIVATE wick::c)

option(WITH_MPI "Learn on the ranks that mpirun starts" OFF)
if(WITH_MPI)
  find_package(MPI REQUIRED)
  target_compile_definitions(rooms PRIVATE WITH_MPI)
  target_link_libraries(rooms PRIVATE MPI::MPI_Fortran)
endif()
