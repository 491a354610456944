# The back end for NVIDIA GPUs: host code in C, and kernels.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 80 90 CACHE STRING "The GPUs to compile for")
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
if(GRADUS_WERROR)
  list(APPEND flags -Werror=all-warnings)
endif()
set_target_properties(gradus_cuda_kernels PROPERTIES COMPILE_OPTIONS "${flags}" CUDA_STANDARD 17
                      CUDA_VISIBILITY_PRESET hidden)
