cmake_minimum_required(VERSION 3.10)
project(ultraface C)

find_package(fovea REQUIRED)
add_executable(ultraface main.c)
target_link_libraries(ultraface PRIVATE fovea::fovea)
