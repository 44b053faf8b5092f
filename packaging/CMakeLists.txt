# What is installed besides the component `runtime`, which is the library, its modules and the
# programs. No file here holds the prefix, so it can be chosen after the build.

include(CMakePackageConfigHelpers)

set(cmake_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fovea)
configure_package_config_file(fovea-config.cmake.in fovea-config.cmake
  INSTALL_DESTINATION ${cmake_folder} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR
  NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(fovea-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(fovea.pc.in fovea.pc @ONLY)

set(made ${CMAKE_CURRENT_BINARY_DIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}
  COMPONENT development PATTERN private EXCLUDE PATTERN .clang-format EXCLUDE)
install(FILES ${made}/fovea-config.cmake ${made}/fovea-config-version.cmake
  DESTINATION ${cmake_folder} COMPONENT development)
install(FILES ${made}/fovea.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE ${PROJECT_SOURCE_DIR}/NOTICE ${PROJECT_SOURCE_DIR}/SECURITY.md
  DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT manual)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT manual)

# The first of the names is the program's own, and the others are its aliases.
function(install_man_page target name)
  add_custom_command(OUTPUT ${made}/${name}.1
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/manual $<TARGET_FILE:${target}> ${PROJECT_VERSION} ${name}.1
    DEPENDS ${target} manual manual.awk fovea.roff VERBATIM)
  add_custom_target(${target}_manual ALL DEPENDS ${made}/${name}.1)
  add_dependencies(programs ${target}_manual)
  foreach(alias ${ARGN})
    file(WRITE ${made}/${alias}.1 ".so man1/${name}.1\n")
  endforeach()
  foreach(page ${name} ${ARGN})
    install(FILES ${made}/${page}.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT manual)
  endforeach()
endfunction()

get_property(programs GLOBAL PROPERTY FOVEA_PROGRAMS)
set(names)
foreach(target ${programs})
  get_target_property(own_names ${target} FOVEA_NAMES)
  list(APPEND names ${own_names})
  if(NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
    install_man_page(${target} ${own_names})
  endif()
endforeach()

# bash-completion loads the file that is named as the command.
foreach(name ${names})
  install(FILES ${made}/completion.bash RENAME ${name}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT manual)
endforeach()
string(REPLACE ";" " " names "${names}")
configure_file(completion.bash.in completion.bash @ONLY)

# Where Python looks depends on the prefix, so it is asked when that is known.
file(GLOB packages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/[jJ]etson*)
configure_file(install-python.cmake.in install-python.cmake @ONLY)
install(SCRIPT ${made}/install-python.cmake COMPONENT python)

if(SKBUILD)
  include(wheel.cmake)
endif()
