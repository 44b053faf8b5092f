add_library(engine_fixtures STATIC mock.c networks.c)
target_include_directories(engine_fixtures PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(engine_fixtures PRIVATE fovea_core)

foreach(topic contexts fp16 layout random_plans refine reports taking threads tuner)
  fovea_test(test_${topic} test_${topic}.c)
  target_link_libraries(test_${topic} PRIVATE engine_fixtures)
endforeach()
target_link_libraries(test_contexts PRIVATE
  -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc,--wrap=posix_memalign)
