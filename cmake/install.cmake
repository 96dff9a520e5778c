# cmake --install and cpack: the libraries, their headers, the program, the recipes and find_package(wick).
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/wick)

set_target_properties(wick_kernels PROPERTIES EXPORT_NAME kernels)
# The program looks for shared libraries beside itself, and then where they were at build time.
set_target_properties(wick_program PROPERTIES EXPORT_NAME program
  INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS wick wick_kernels wick_program EXPORT wick-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT wick-targets NAMESPACE wick:: DESTINATION ${package_dir})
install(DIRECTORY kernels ${wick_folders} ${wick_generated}/wick/
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick FILES_MATCHING PATTERN *.h)
set_target_properties(wick_c PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS wick_c EXPORT wick-c-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT wick-c-targets NAMESPACE wick:: DESTINATION ${package_dir})
install(FILES bindings/c/c.h bindings/fortran/wick.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/wick)
install(DIRECTORY examples/configs DESTINATION ${CMAKE_INSTALL_DATADIR}/wick)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/wick)

set(wick_library_folders ${CMAKE_PREFIX_PATH} ${wick_libtorch_root})
list(TRANSFORM wick_library_folders APPEND /lib)
if(TARGET wick::cuda)
  get_target_property(cuda_folder wick::cuda WICK_RUNTIME_FOLDER)
  list(APPEND wick_library_folders ${cuda_folder})
endif()
list(JOIN wick_library_folders : wick_library_folders)
list(TRANSFORM CMAKE_PREFIX_PATH REPLACE "(.+)" "\"\\1\"" OUTPUT_VARIABLE wick_dependency_prefixes)
list(JOIN wick_dependency_prefixes " " wick_dependency_prefixes)
configure_package_config_file(cmake/wick-config.cmake.in package/wick-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/wick-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/package/wick-config.cmake
              ${PROJECT_BINARY_DIR}/package/wick-config-version.cmake cmake/libtorch.cmake cmake/cuda.cmake
              cmake/plain_libraries.cmake
        DESTINATION ${package_dir})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME wick-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
