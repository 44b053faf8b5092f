cmake_minimum_required(VERSION 3.10)
project(fovea VERSION 0.1.0 LANGUAGES C)

option(FOVEA_CUDA "Build the CUDA back end if nvcc is found" ON)
option(FOVEA_TESTS "Build the tests" OFF)
option(FOVEA_WERROR "Treat warnings as errors" OFF)
set(FOVEA_SANITIZE "" CACHE STRING "Sanitizers, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Asserts guard against our own mistakes and stay out of hot loops, so releases keep them.
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

add_definitions(-D_GNU_SOURCE)
string(APPEND CMAKE_C_FLAGS " -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes"
  " -Wformat=2 -Wvla -Wno-missing-field-initializers -Wno-format-nonliteral")
if(FOVEA_WERROR)
  string(APPEND CMAKE_C_FLAGS " -Werror")
endif()
if(FOVEA_SANITIZE)
  string(APPEND CMAKE_C_FLAGS " -g1 -fsanitize=${FOVEA_SANITIZE} -fno-sanitize-recover=all")
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(GNUInstallDirs)
include(cmake/helpers.cmake)

# What `make` builds and `make install` installs.
add_custom_target(programs)
add_subdirectory(src)
fovea_add_subdirectories(apps examples python packaging)
if(FOVEA_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
