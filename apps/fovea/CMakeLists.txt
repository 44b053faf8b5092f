file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(fovea_cli ${sources})
target_link_libraries(fovea_cli PRIVATE fovea_apps)
set_target_properties(fovea_cli PROPERTIES OUTPUT_NAME fovea)
