# Builds the examples against an installed Gradus: cmake -S examples -B build && cmake --build build
cmake_minimum_required(VERSION 4.4)
project(gradus_examples LANGUAGES C)
set(CMAKE_C_STANDARD 23)

if(NOT TARGET gradus::gradus)
  find_package(gradus 0.2 REQUIRED)
endif()

foreach(name train_mlp residual custom_op custom_optimizer classify)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} gradus::gradus)
  target_compile_options(${name} PRIVATE -O3 -fno-math-errno) # so that loops are vectorised
endforeach()

# A plug-in needs the headers alone.
add_library(rmsprop MODULE rmsprop.c)
target_include_directories(rmsprop PRIVATE
                           $<TARGET_PROPERTY:gradus::gradus,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_options(rmsprop PRIVATE -O3 -fno-math-errno)
set_target_properties(rmsprop PROPERTIES PREFIX "")
