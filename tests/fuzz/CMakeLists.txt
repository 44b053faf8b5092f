# Each fuzz_NAME.c is a target, and the other files are what they share. Without libFuzzer, a target
# only runs the files that it is given.
file(GLOB targets CONFIGURE_DEPENDS fuzz_*.c)
file(GLOB shared CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM shared ${targets} ${CMAKE_CURRENT_SOURCE_DIR}/replay.c)
add_library(fuzz_support STATIC ${shared})
target_include_directories(fuzz_support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fuzz_support PUBLIC fovea_core)

if(FOVEA_FUZZ)
  target_link_libraries(fuzz_support INTERFACE -fsanitize=fuzzer)
  # Tracing the comparisons of inner loops would take most of the time, and guide nothing.
  get_property(extensions GLOBAL PROPERTY fovea_cpu_extensions)
  foreach(set ${FOVEA_CPU_ISAS} ${extensions})
    target_compile_options(kernels_${set} PRIVATE -fno-sanitize=fuzzer-no-link)
  endforeach()
else()
  target_sources(fuzz_support PRIVATE replay.c)
endif()

add_custom_target(fuzzers)
foreach(source ${targets})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fuzz_support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(fuzzers ${name})
endforeach()
target_sources(fuzz_tuning_cache PRIVATE ../engine/mock.c)


if(TARGET fovea_gstreamer)
  foreach(name audit backlog chain codecs decoding inputs)
    target_sources(fuzz_uri PRIVATE ${PROJECT_SOURCE_DIR}/src/media/gstreamer/${name}.c)
  endforeach()
  target_compile_definitions(fuzz_uri PRIVATE FUZZ_GSTREAMER)
  target_include_directories(fuzz_uri SYSTEM PRIVATE ${gstreamer_INCLUDE_DIRS})
  target_link_libraries(fuzz_uri PRIVATE ${gstreamer_LDFLAGS})
endif()
