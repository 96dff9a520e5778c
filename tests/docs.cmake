# Compiles each plain C++ block of the manual as a program, and runs it as a test. A block whose
# fence also has a path is an excerpt, which scripts/test_docs.py compares with that file.
file(GLOB_RECURSE pages RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/docs/*.md)

foreach(page README.md ${pages})
  # docs/how-to/hooks.md gives how_to_hooks.
  string(REPLACE docs/README docs/index stem ${page})
  string(REGEX REPLACE "^docs/|\\.md$" "" stem ${stem})
  string(MAKE_C_IDENTIFIER ${stem} stem)
  set(page ${PROJECT_SOURCE_DIR}/${page})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
  file(READ ${page} rest)
  set(count 0)
  while(TRUE)
    string(FIND "${rest}" "```cpp\n" start)
    if(start EQUAL -1)
      break()
    endif()
    math(EXPR start "${start} + 7")
    string(SUBSTRING "${rest}" ${start} -1 rest)
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)

    math(EXPR count "${count} + 1")
    set(name docs_${stem}_${count})
    file(CONFIGURE OUTPUT ${name}.cc CONTENT "@code@" @ONLY)
    wick_add_program(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
    add_dependencies(wick_all_tests ${name})
    # In a folder of its own, because it may write files.
    add_test(NAME Docs.${stem}_${count}
             COMMAND sh -c "rm -rf \"$0.out\" && mkdir \"$0.out\" && cd \"$0.out\" && exec \"$0\""
                     $<TARGET_FILE:${name}>)
  endwhile()
endforeach()
