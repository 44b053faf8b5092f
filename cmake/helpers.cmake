# Adds every C file of the current folder to the library.
function(fovea_sources)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.c)
  target_sources(fovea_core PRIVATE ${sources})
endfunction()

# Links the library with packages that pkg-config knows.
function(fovea_requires)
  foreach(package ${ARGN})
    pkg_check_modules(${package} REQUIRED QUIET ${package})
    set_property(TARGET fovea_core APPEND PROPERTY INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIRS})
    fovea_link(${${package}_LDFLAGS})
  endforeach()
endfunction()

# target_link_libraries(), which before CMake 3.13 works only in the target's own folder.
function(fovea_link)
  set_property(TARGET fovea_core APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${ARGN})
endfunction()

# Enters those of the folders that have a CMakeLists.txt.
function(fovea_add_subdirectories)
  foreach(folder ${ARGN})
    file(GLOB list CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    if(list)
      add_subdirectory(${folder})
    endif()
  endforeach()
endfunction()
