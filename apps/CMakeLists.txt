# The programs find the library beside them, so the build folder can be moved.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN)

pkg_check_modules(jansson REQUIRED QUIET jansson)

fovea_add_subdirectories(common fovea compat)

add_custom_target(programs)
add_dependencies(programs fovea_cli trtexec)
