# Makes the target wick::<name>, if the header and the library are found. It is for libraries that
# have no CMake package, or one that needs their programs too.
function(wick_find_library name header library)
  find_path(WICK_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${library})
  find_library(WICK_${name}_LIBRARY ${library})
  if(WICK_${name}_INCLUDE_DIR AND WICK_${name}_LIBRARY AND NOT TARGET wick::${name})
    add_library(wick::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(wick::${name} PROPERTIES IMPORTED_LOCATION ${WICK_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${WICK_${name}_INCLUDE_DIR})
  endif()
endfunction()

set(wick_PLUTOVG_files plutovg.h plutovg)
set(wick_LIBZIP_files zip.h zip)
set(wick_EGL_files EGL/egl.h EGL)
