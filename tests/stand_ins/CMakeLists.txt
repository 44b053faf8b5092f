if(TARGET fovea_gstreamer)
  add_library(stand_ins MODULE stand_ins.c)
  target_include_directories(stand_ins SYSTEM PRIVATE ${gstreamer_INCLUDE_DIRS})
  target_link_libraries(stand_ins PRIVATE ${gstreamer_LDFLAGS})
  set_target_properties(stand_ins PROPERTIES
    OUTPUT_NAME gststandins LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endif()
