if(FOVEA_CUDA)
  find_program(FOVEA_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
    PATH_SUFFIXES bin)
endif()
if(NOT FOVEA_CUDA OR NOT FOVEA_NVCC)
  message(STATUS "Building without CUDA")
  target_sources(fovea_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/absent/open.c)
  return()
endif()

fovea_sources()
add_subdirectory(kernels)
target_sources(fovea_core PRIVATE $<TARGET_OBJECTS:fovea_kernels>)
