add_executable(frame_share frame_share.c)
target_link_libraries(frame_share PRIVATE fovea_core -Wl,--wrap=fv_context_launch)

add_executable(many_streams many_streams.c)
target_link_libraries(many_streams PRIVATE fovea_core)
