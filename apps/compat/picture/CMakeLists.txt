file(GLOB sources CONFIGURE_DEPENDS *.c)

# Neither compiler may fuse a multiply with an add, so the host and the GPU give the same pixels.
get_property(targets GLOBAL PROPERTY FOVEA_NVCC_TARGETS)
if(targets)
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/kernel.fatbin)
  add_custom_command(OUTPUT ${fatbin}
    COMMAND ${FOVEA_NVCC} --fatbin --fmad=false ${targets} -Xfatbin=-compress-all
      -Wno-deprecated-gpu-targets -I${PROJECT_SOURCE_DIR}/include
      ${CMAKE_CURRENT_SOURCE_DIR}/kernel.cu -o ${fatbin}
    DEPENDS kernel.cu pixels.h ${PROJECT_SOURCE_DIR}/include/fovea/compat/picture.h
    COMMENT "Building the CUDA kernel for pictures" VERBATIM)
  set_source_files_properties(gpu.c PROPERTIES
    OBJECT_DEPENDS ${fatbin} COMPILE_DEFINITIONS KERNEL_PATH="${fatbin}")
endif()

add_library(fovea_pictures OBJECT ${sources} ${fatbin})
target_compile_options(fovea_pictures PRIVATE -ffp-contract=off -fno-trapping-math)
target_include_directories(fovea_pictures PRIVATE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/apps)
