# Ends the configuration for want of `what`, and names all that is missing, so one more try will do.
function(fovea_lacks what)
  set(purposes build video)
  if(SKBUILD)
    list(APPEND purposes python)
  endif()
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/install-packages --print ${purposes}
    OUTPUT_VARIABLE advice ERROR_VARIABLE advice)
  message(FATAL_ERROR "Fovea needs ${what}, which was not found.\n${advice}")
endfunction()

# pkg_check_modules() for a package that the build cannot do without.
macro(fovea_find prefix package)
  pkg_check_modules(${prefix} QUIET ${package})
  if(NOT ${prefix}_FOUND)
    fovea_lacks(${package})
  endif()
endmacro()

# Adds every C file of the current folder to the library.
function(fovea_sources)
  file(GLOB sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*.c)
  target_sources(fovea_core PRIVATE ${sources})
endfunction()

# Links the library with packages that pkg-config knows.
function(fovea_requires)
  foreach(package ${ARGN})
    fovea_find(${package} ${package})
    set_property(TARGET fovea_core APPEND PROPERTY INCLUDE_DIRECTORIES ${${package}_INCLUDE_DIRS})
    fovea_link(${${package}_LDFLAGS})
  endforeach()
endfunction()

# Compiles NAME.proto of the current folder into the library. Include it as "schemas/NAME.pb-c.h".
# It runs at configure time, as a rule made here could not serve a target of another folder.
function(fovea_schema name)
  find_program(PROTOC_C protoc-c)
  if(NOT PROTOC_C)
    fovea_lacks(protoc-c)
  endif()
  set(out ${PROJECT_BINARY_DIR}/generated/schemas)
  set(schema ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${schema})
  if(${schema} IS_NEWER_THAN ${out}/${name}.pb-c.c)
    file(MAKE_DIRECTORY ${out})
    execute_process(COMMAND ${PROTOC_C} --c_out=${out} ${name}.proto
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} RESULT_VARIABLE failed)
    if(failed)
      message(FATAL_ERROR "protoc-c failed on ${schema}: ${failed}")
    endif()
  endif()
  target_sources(fovea_core PRIVATE ${out}/${name}.pb-c.c)
  target_include_directories(fovea_core SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
endfunction()

# target_link_libraries(), which before CMake 3.13 works only in the target's own folder.
function(fovea_link)
  set_property(TARGET fovea_core APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${ARGN})
endfunction()

# Binds the functions of include/fovea/private to this release, as glibc does with GLIBC_PRIVATE.
function(fovea_mark_private_symbols target)
  file(GLOB headers ${PROJECT_SOURCE_DIR}/include/fovea/private/*.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
  foreach(header ${headers})
    file(STRINGS ${header} declarations REGEX ^FV_API)
    string(REGEX MATCHALL "fv_[a-z0-9_]+\\(" calls "${declarations}")
    string(REPLACE "(" "" names "${calls}")
    list(APPEND symbols ${names})
  endforeach()
  set(script ${CMAKE_CURRENT_BINARY_DIR}/private.map)
  file(GENERATE OUTPUT ${script} CONTENT "FOVEA_PRIVATE_${PROJECT_VERSION} { ${symbols}; };\n")
  set_target_properties(${target} PROPERTIES
    LINK_FLAGS "\"-Wl,--version-script=${script}\"" LINK_DEPENDS ${script})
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

# fovea_program(TARGET [ALIASES NAME...]): `make` builds it and `make install` installs it, with a
# symbolic link for each alias, and a man page made from its --help.
function(fovea_program target)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" ALIASES)
  get_target_property(name ${target} OUTPUT_NAME)
  if(NOT name)
    set(name ${target})
  endif()
  add_dependencies(programs ${target})
  set_property(GLOBAL APPEND PROPERTY FOVEA_PROGRAMS ${target})
  set_target_properties(${target} PROPERTIES FOVEA_NAMES "${name};${_ALIASES}")
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_BINDIR} COMPONENT runtime)
  foreach(alias ${_ALIASES})
    execute_process(COMMAND ln -sfn ${name} ${PROJECT_BINARY_DIR}/${alias})
    install(FILES ${PROJECT_BINARY_DIR}/${alias} DESTINATION ${CMAKE_INSTALL_BINDIR}
      COMPONENT runtime)
  endforeach()
endfunction()

# fovea_module(NAME SOURCES FILE... PACKAGES PACKAGE...): the target fovea_NAME, for code whose
# libraries (pkg-config's PACKAGES) most users never need. fv_module_symbol() loads it from beside
# the library. The release is part of the file's name, so its interface may change freely.
function(fovea_module name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "SOURCES;PACKAGES")
  pkg_check_modules(${name} QUIET ${_PACKAGES})
  if(NOT ${name}_FOUND)
    message(STATUS "Building without the ${name} module, which needs ${_PACKAGES}")
    return()
  endif()
  set(target fovea_${name})
  add_library(${target} MODULE ${_SOURCES})
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(${target} SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
  target_link_libraries(${target} PRIVATE ${${name}_LDFLAGS} Threads::Threads m)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME fovea-${name}-${PROJECT_VERSION})
  add_dependencies(programs ${target})
  install(TARGETS ${target} DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
endfunction()
