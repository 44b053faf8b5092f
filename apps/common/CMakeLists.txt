file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fovea_apps STATIC ${sources})
target_include_directories(fovea_apps PUBLIC .. ${jansson_INCLUDE_DIRS})
target_link_libraries(fovea_apps PUBLIC fovea ${jansson_LDFLAGS} m)
