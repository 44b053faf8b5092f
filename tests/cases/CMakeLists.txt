add_executable(run_cases run_cases.c)
target_link_libraries(run_cases PRIVATE fovea_core)
