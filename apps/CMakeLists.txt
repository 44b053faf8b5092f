# The programs find the library by a relative path, so a build or an installation can be moved.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/${to_libraries})

fovea_find(jansson jansson)

fovea_add_subdirectories(common fovea compat)
