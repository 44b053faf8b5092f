file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(fovea_cli ${sources})
target_link_libraries(fovea_cli PRIVATE fovea_apps Threads::Threads)
set(zoo ${CMAKE_CURRENT_SOURCE_DIR}/zoo.json)
set_source_files_properties(catalogue.c PROPERTIES
  COMPILE_DEFINITIONS ZOO_PATH="${zoo}" OBJECT_DEPENDS ${zoo})
set_target_properties(fovea_cli PROPERTIES OUTPUT_NAME fovea)
fovea_program(fovea_cli)
