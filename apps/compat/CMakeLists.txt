fovea_add_subdirectories(picture layer programs scripts)

file(GLOB sources CONFIGURE_DEPENDS trtexec/*.c)
add_executable(trtexec ${sources})
target_link_libraries(trtexec PRIVATE fovea_apps Threads::Threads)
fovea_program(trtexec)
