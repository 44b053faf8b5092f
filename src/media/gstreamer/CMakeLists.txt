file(GLOB sources CONFIGURE_DEPENDS *.c)
fovea_module(gstreamer SOURCES ${sources} ${PROJECT_SOURCE_DIR}/src/base/error.c
  PACKAGES gstreamer-app-1.0>=1.14 gstreamer-video-1.0 gstreamer-rtsp-server-1.0 x11)
if(TARGET fovea_gstreamer)
  # GLib then warns of whatever is newer than JetPack 4's.
  target_compile_definitions(fovea_gstreamer PRIVATE
    GLIB_VERSION_MIN_REQUIRED=GLIB_VERSION_2_56 GLIB_VERSION_MAX_ALLOWED=GLIB_VERSION_2_56)
endif()
