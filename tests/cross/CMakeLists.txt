# The tests whose results may depend on the processor. Under an emulator, the rest take too long.
set(WICK_GTEST_SOURCE /usr/src/googletest CACHE PATH "GoogleTest's sources")
if(NOT EXISTS ${WICK_GTEST_SOURCE}/googlemock)
  message(WARNING "There are no tests, because ${WICK_GTEST_SOURCE} lacks GoogleTest's sources. "
                  "Install them, as with apt install googletest, or set WICK_GTEST_SOURCE.")
  return()
endif()
add_library(gtest STATIC EXCLUDE_FROM_ALL ${WICK_GTEST_SOURCE}/googletest/src/gtest-all.cc
                                          ${WICK_GTEST_SOURCE}/googlemock/src/gmock-all.cc)
target_compile_features(gtest PUBLIC cxx_std_20)
target_compile_options(gtest PRIVATE -w)
foreach(part googletest googlemock)
  target_include_directories(gtest SYSTEM PUBLIC ${WICK_GTEST_SOURCE}/${part}/include
                                   PRIVATE ${WICK_GTEST_SOURCE}/${part})
endforeach()

wick_add_program(wick_tests)
set_target_properties(wick_tests PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_link_libraries(wick_tests PRIVATE gtest nlohmann_json::nlohmann_json)
target_compile_definitions(wick_tests PRIVATE WICK_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
foreach(folder support kernels graph reference)
  wick_add_folder(wick_tests ../${folder} EXCEPT ../support/example_start.cc)
endforeach()
add_custom_target(wick_all_tests DEPENDS wick_tests)

configure_file(../discover.cmake.in discover.cmake @ONLY)
set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/discover.cmake)

# The released runs were saved on x86-64.
list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
foreach(test test_command_line.py::test_ppo_learns_cartpole
             test_released.py::test_run_resumes_to_the_weights_of_its_release)
  string(REGEX REPLACE ".*::test_" Scripts. name ${test})
  add_test(NAME ${name}
           COMMAND sh -c "exec \"\${WICK_PYTHON:-python3}\" -B -m pytest -q -p no:cacheprovider \"$0\""
                   ${PROJECT_SOURCE_DIR}/tests/scripts/${test})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "WICK_BUILD=${PROJECT_BINARY_DIR};WICK_EMULATOR=${emulator}")
endforeach()
