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

# The extension keeps to the stable ABI, so the headers of any Python from 3.8 will do.
if(SKBUILD)
  find_package(Python COMPONENTS Interpreter Development.Module)
  if(NOT Python_FOUND)
    fovea_lacks("Python.h, of the Python that runs pip")
  endif()
else()
  pkg_check_modules(Python QUIET python3>=3.8)
endif()
if(NOT Python_FOUND)
  message(STATUS "Building without `import fovea`, which needs python3-dev")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(fovea_python MODULE ${sources})
target_include_directories(fovea_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_options(fovea_python PRIVATE -fno-plt)
target_link_libraries(fovea_python PRIVATE fovea Threads::Threads)
set_target_properties(fovea_python PROPERTIES PREFIX "" OUTPUT_NAME _native.abi3
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/fovea
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN/../..)
add_dependencies(programs fovea_python)
if(SKBUILD)
  set_target_properties(fovea_python PROPERTIES INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS fovea_python DESTINATION fovea COMPONENT wheel)
endif()
