# Of libmicrohttpd only the header is needed here; http.c loads it on first use.
fovea_find(microhttpd libmicrohttpd)

# A target of this folder's own, as only such a one sees the properties of routes.c.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fovea_page OBJECT ${sources})
target_include_directories(fovea_page PRIVATE $<TARGET_PROPERTY:fovea_core,INCLUDE_DIRECTORIES>)
target_include_directories(fovea_page SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
target_sources(fovea_core PRIVATE $<TARGET_OBJECTS:fovea_page>)

file(GLOB assets assets/*)
set_source_files_properties(routes.c PROPERTIES
  COMPILE_DEFINITIONS FV_ASSETS="${CMAKE_CURRENT_SOURCE_DIR}/assets/" OBJECT_DEPENDS "${assets}")
