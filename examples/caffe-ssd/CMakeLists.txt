cmake_minimum_required(VERSION 3.10)
project(caffe_ssd CXX)

find_package(fovea REQUIRED)
add_executable(caffe_ssd main.cpp)
target_compile_features(caffe_ssd PRIVATE cxx_std_11)
target_link_libraries(caffe_ssd PRIVATE fovea::fovea)
