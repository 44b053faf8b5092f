pkg_check_modules(cmocka REQUIRED QUIET cmocka)

# A cmocka program that may use the library's internals. It exits with 77 when it has to skip.
function(fovea_test name)
  add_executable(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE fovea_core ${cmocka_LDFLAGS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  fovea_test(${name} ${source})
endforeach()

fovea_add_subdirectories(cases emulator engine faults fuzz harness random_graphs stand_ins)
