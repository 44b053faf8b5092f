# fovea_core is the whole library with its internals visible, for tests. Users get `fovea`.
add_library(fovea_core STATIC version.c)
set_source_files_properties(version.c base/module.c PROPERTIES
  COMPILE_DEFINITIONS FV_VERSION="${PROJECT_VERSION}")
target_include_directories(fovea_core PUBLIC ${PROJECT_SOURCE_DIR}/include .)
fovea_link(m Threads::Threads ${CMAKE_DL_LIBS})

fovea_add_subdirectories(base graph ops formats passes backend cpu cuda engine image tasks media)

# CMake wants a source for every target; all the code comes from the archive.
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/shared.c CONTENT "#include \"fovea/fovea.h\"\n")
add_library(fovea SHARED ${CMAKE_CURRENT_BINARY_DIR}/shared.c)
target_include_directories(fovea PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(fovea PRIVATE -Wl,--whole-archive fovea_core -Wl,--no-whole-archive)
fovea_mark_private_symbols(fovea)
# Every release keeps the interface of the ones before it, so the soname stays.
set_target_properties(fovea PROPERTIES SOVERSION 0)
if(NOT SKBUILD) # a wheel cannot hold a link, and would get the library twice
  set_target_properties(fovea PROPERTIES VERSION ${PROJECT_VERSION})
endif()
install(TARGETS fovea LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime NAMELINK_SKIP)
install(TARGETS fovea LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT development NAMELINK_ONLY)
