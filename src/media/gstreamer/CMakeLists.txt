pkg_check_modules(gstreamer QUIET gstreamer-app-1.0>=1.14 gstreamer-video-1.0
  gstreamer-rtsp-server-1.0 x11)
if(NOT gstreamer_FOUND)
  message(STATUS "GStreamer's headers are missing, so this build will take photos but no video")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(fovea_gstreamer MODULE ${sources} ${PROJECT_SOURCE_DIR}/src/base/error.c)
set_target_properties(fovea_gstreamer PROPERTIES OUTPUT_NAME fovea-gstreamer)
target_compile_definitions(fovea_gstreamer PRIVATE FV_VERSION="${PROJECT_VERSION}"
  GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
target_include_directories(fovea_gstreamer PRIVATE ${PROJECT_SOURCE_DIR}/include ../..)
target_include_directories(fovea_gstreamer SYSTEM PRIVATE ${gstreamer_INCLUDE_DIRS})
target_link_libraries(fovea_gstreamer PRIVATE ${gstreamer_LDFLAGS} m)
add_dependencies(fovea_core fovea_gstreamer)
