# Every package of this folder is mirrored in the build's python/, which can go on PYTHONPATH.
# Links spare a build after each edit.
file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py *.pyi *.typed)
foreach(module ${modules})
  get_filename_component(package ${module} DIRECTORY)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${package})
  if(NOT EXISTS ${CMAKE_CURRENT_BINARY_DIR}/${module})
    execute_process(COMMAND ${CMAKE_COMMAND} -E create_symlink
      ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module})
  endif()
endforeach()
