fovea_test(test_random_graphs main.c generate.c compare.c integers.c)
add_test(NAME test_random_graphs_int8 COMMAND test_random_graphs 200 0 cpu int8)
target_sources(test_passes PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/compare.c)
