file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fovea_compat SHARED ${sources} $<TARGET_OBJECTS:fovea_pictures>)
target_link_libraries(fovea_compat PUBLIC fovea PRIVATE fovea_apps Threads::Threads)
set(networks ${CMAKE_CURRENT_SOURCE_DIR}/networks.json)
set_source_files_properties(manifest.c PROPERTIES
  COMPILE_DEFINITIONS NETWORKS_PATH="${networks}" OBJECT_DEPENDS ${networks})

set_target_properties(fovea_compat PROPERTIES OUTPUT_NAME fovea-compat SOVERSION 0)
add_dependencies(programs fovea_compat)
install(TARGETS fovea_compat LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime
  NAMELINK_SKIP)
install(TARGETS fovea_compat LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT development
  NAMELINK_ONLY)
