# The back end for NVIDIA GPUs: host code in C, and kernels.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80 90a-real CACHE STRING "The GPUs to compile for")
endif()
# CUDA 13.0's nvcc refuses GCC 16 for the kernels' launchers.
if(NOT DEFINED CMAKE_CUDA_HOST_COMPILER AND NOT DEFINED ENV{CUDAHOSTCXX})
  find_program(CMAKE_CUDA_HOST_COMPILER NAMES g++-15 g++-14 g++-13 g++-12 g++)
endif()
enable_language(CUDA)

# Each rule's file gets a namespace of its own.
file(GLOB rules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/optim/rules/*.c)
foreach(rule ${rules})
  get_filename_component(name ${rule} NAME_WE)
  string(MAKE_C_IDENTIFIER rule_${name} name)
  string(APPEND each_rule "namespace ${name} {\n#include \"${rule}\"\n}\n")
endforeach()
file(CONFIGURE OUTPUT each_rule.cuh CONTENT "${each_rule}")

file(GLOB host_sources CONFIGURE_DEPENDS *.c)
add_library(gradus_cuda OBJECT ${host_sources})
target_include_directories(gradus_cuda SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS} ${GRD_CUDNN_INCLUDE})

# As on the CPU, the compiler must not fuse arithmetic. The flags of C compilers do not apply.
file(GLOB kernel_sources CONFIGURE_DEPENDS *.cu)
add_library(gradus_cuda_kernels OBJECT ${kernel_sources})
target_include_directories(gradus_cuda_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set(flags -fmad=false -Xcompiler=-Wall,-fno-exceptions,-fno-threadsafe-statics)
set_target_properties(gradus_cuda_kernels PROPERTIES COMPILE_OPTIONS "${flags}" CUDA_STANDARD 20
                      CUDA_VISIBILITY_PRESET hidden)
