add_executable(frame_share frame_share.c)
target_link_libraries(frame_share PRIVATE fovea_core -Wl,--wrap=fv_context_launch)

add_executable(many_streams many_streams.c)
target_link_libraries(many_streams PRIVATE fovea_core)

add_library(library_time MODULE library_time.c)
target_include_directories(library_time PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(library_time PRIVATE -Wl,--no-as-needed fovea ${CMAKE_DL_LIBS})
set_target_properties(library_time PROPERTIES PREFIX ""
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/..)

add_executable(frame_kernels frame_kernels.c)
target_link_libraries(frame_kernels PRIVATE fovea_core)

add_executable(cycles cycles.c)
target_link_libraries(cycles PRIVATE fovea_core)
