file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(fovea_cli ${sources})
# Of libcurl only the headers are needed here; download.c loads it on first use.
pkg_check_modules(libcurl REQUIRED QUIET libcurl)
pkg_check_modules(nettle REQUIRED QUIET nettle)
target_include_directories(fovea_cli SYSTEM PRIVATE ${libcurl_INCLUDE_DIRS} ${nettle_INCLUDE_DIRS})
target_link_libraries(fovea_cli PRIVATE fovea_apps ${nettle_LDFLAGS} ${CMAKE_DL_LIBS})
set(zoo ${CMAKE_CURRENT_SOURCE_DIR}/zoo.json)
set_source_files_properties(catalogue.c PROPERTIES
  COMPILE_DEFINITIONS ZOO_PATH="${zoo}" OBJECT_DEPENDS ${zoo})
set_target_properties(fovea_cli PROPERTIES OUTPUT_NAME fovea)
fovea_program(fovea_cli)
