# build/emulator/libcuda.so.1, and beside it each kernel file compiled for the host.
if(NOT TARGET fovea_kernels OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64"
    OR CMAKE_C_COMPILER_VERSION VERSION_LESS 12) # for _Float16
  return()
endif()
get_filename_component(toolkit ${FOVEA_NVCC} REALPATH)
find_path(FOVEA_CUDA_INCLUDE cuda.h HINTS ${toolkit}/../../include)
file(STRINGS ${FOVEA_CUDA_INCLUDE}/cuda.h newest_call REGEX cuFuncGetParamInfo)
if(NOT newest_call) # before CUDA 12.4
  return()
endif()

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS "-O1 -g1 -mavx2 -mfma -mf16c -fno-strict-aliasing")
set(CMAKE_CXX_FLAGS_RELEASE "")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
include_directories(include ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

add_library(emulator_driver SHARED driver.cpp machine.cpp instructions.cpp)
set_target_properties(emulator_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(emulator_driver SYSTEM PRIVATE ${FOVEA_CUDA_INCLUDE})
target_compile_options(emulator_driver PRIVATE -Wall -Wextra)
target_compile_definitions(emulator_driver PRIVATE
  FATBINS="${PROJECT_BINARY_DIR}/src/cuda/kernels" MODULES="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
target_link_libraries(emulator_driver PRIVATE ${CMAKE_DL_LIBS})
set_source_files_properties(machine.cpp instructions.cpp PROPERTIES COMPILE_FLAGS -O2)

add_custom_target(emulator)
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cuda/kernels/*.cu)
foreach(source ${sources})
  get_filename_component(stem ${source} NAME_WE)
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp CONTENT "#include \"${source}\"\n")
  add_library(emulated_${stem} MODULE ${CMAKE_CURRENT_BINARY_DIR}/${stem}.cpp)
  set_target_properties(emulated_${stem} PROPERTIES PREFIX "" OUTPUT_NAME ${stem})
  target_compile_options(emulated_${stem} PRIVATE
    -fvisibility=hidden -fsanitize=alignment -fno-sanitize-recover=alignment -Wno-psabi)
  # Without start files, a module's .bss holds its __shared__ variables and nothing else.
  target_link_libraries(emulated_${stem} PRIVATE emulator_driver -nostartfiles)
  add_dependencies(emulator emulated_${stem})
endforeach()

# With few multiprocessors, small problems reach the loops of persistent kernels.
add_test(NAME emulated_conv COMMAND harness --device cuda --only conv --rounds 1 --scale 0.1)
add_test(NAME emulated_others COMMAND harness --device cuda --except conv --rounds 4)
add_test(NAME emulated_memory COMMAND test_cuda_memory)
set_tests_properties(emulated_conv emulated_others emulated_memory PROPERTIES ENVIRONMENT
  "LD_LIBRARY_PATH=${CMAKE_LIBRARY_OUTPUT_DIRECTORY};FOVEA_EMULATOR_MULTIPROCESSORS=4")
