fovea_sources()
fovea_add_subdirectories(gstreamer page)
