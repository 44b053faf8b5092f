add_executable(run_cases run_cases.c)
target_link_libraries(run_cases PRIVATE fovea_core)

add_executable(list_operators list_operators.c)
target_link_libraries(list_operators PRIVATE fovea_core)
