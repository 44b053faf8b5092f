fovea_test(test_random_graphs main.c generate.c compare.c)
target_sources(test_passes PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/compare.c)
