# Each .cu file becomes a compressed fatbin, and the object library fovea_kernels embeds them all.

set(FOVEA_CUDA_ARCHS "" CACHE STRING "GPU architectures, such as 87 or 80;90; empty for the usual")

set(archs ${FOVEA_CUDA_ARCHS})
if(NOT archs)
  # A desktop GPU runs any earlier code of its family; a Jetson needs its very own.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    set(usual 53 62 72 87 90)
  else()
    set(usual 60 61 70 75 80 90)
  endif()
  execute_process(COMMAND ${FOVEA_NVCC} --help OUTPUT_VARIABLE help)
  foreach(arch ${usual})
    if(help MATCHES "'sm_${arch}'")
      list(APPEND archs ${arch})
    endif()
  endforeach()
endif()
message(STATUS "Building CUDA kernels with ${FOVEA_NVCC} for ${archs}")

# The -gencode flags for a file, by the end of its name. None, if no architecture can run it.
function(kernel_targets stem out)
  set(flags)
  set(newest 0)
  foreach(arch ${archs})
    if(stem MATCHES "_wgmma$")
      if(arch EQUAL 90)
        list(APPEND flags -gencode=arch=compute_90a,code=sm_90a)
      endif()
    elseif(arch GREATER_EQUAL 75 OR NOT stem MATCHES "_mma$")
      list(APPEND flags -gencode=arch=compute_${arch},code=sm_${arch})
      if(arch GREATER newest)
        set(newest ${arch})
      endif()
    endif()
  endforeach()
  if(newest) # as PTX too, which the driver compiles for later chips
    list(APPEND flags -gencode=arch=compute_${newest},code=compute_${newest})
  endif()
  set(${out} ${flags} PARENT_SCOPE)
endfunction()

kernel_targets(plain targets)
set_property(GLOBAL PROPERTY FOVEA_NVCC_TARGETS ${targets})

if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()
file(GLOB sources CONFIGURE_DEPENDS *.cu)
file(GLOB headers *.h *.cuh ${PROJECT_SOURCE_DIR}/src/ops/functions.h)

set(fatbins)
set(FOVEA_MODULES "")
foreach(source ${sources})
  get_filename_component(stem ${source} NAME_WE)
  kernel_targets(${stem} targets)
  if(NOT targets)
    continue()
  endif()
  set(standard c++14) # the most that CUDA 10.2 knows
  if(stem MATCHES "mma$")
    set(standard c++17)
  endif()
  set(fatbin ${CMAKE_CURRENT_BINARY_DIR}/${stem}.fatbin)
  set(included DEPFILE ${fatbin}.d)
  if(CMAKE_VERSION VERSION_LESS 3.20)
    set(included ${headers})
  endif()
  add_custom_command(OUTPUT ${fatbin}
    COMMAND ${FOVEA_NVCC} --fatbin -std=${standard} ${targets} -Xfatbin=-compress-all
      -Wno-deprecated-gpu-targets -I${PROJECT_SOURCE_DIR}/src -I${PROJECT_SOURCE_DIR}/include
      -MD -MF ${fatbin}.d ${source} -o ${fatbin}
    DEPENDS ${source} ${included}
    COMMENT "Building CUDA kernels ${stem}.cu" VERBATIM)
  list(APPEND fatbins ${fatbin})
  string(APPEND FOVEA_MODULES " X(${stem})")
endforeach()

string(REPLACE ";" ", " FOVEA_ARCH_LIST "${archs}")
execute_process(COMMAND ${FOVEA_NVCC} --version OUTPUT_VARIABLE version)
string(REGEX REPLACE ".*release ([0-9]+).*" "\\1" FOVEA_NVCC_MAJOR "${version}")
configure_file(modules.c.in modules.c @ONLY)
add_library(fovea_kernels OBJECT ${CMAKE_CURRENT_BINARY_DIR}/modules.c ${fatbins})
target_include_directories(fovea_kernels PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/modules.c PROPERTIES OBJECT_DEPENDS "${fatbins}")
