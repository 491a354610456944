cmake_minimum_required(VERSION 4.4)
project(gradus VERSION 0.3.0 LANGUAGES C
        DESCRIPTION "Trains neural networks on a CPU or GPU, to compare optimizers")
if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "Gradus needs GCC 16 or Clang 22, and ${CMAKE_C_COMPILER} is "
          "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}. Name another in $CC, with a new build folder.")
endif()

option(GRADUS_PROGRAM "Build the program, and install Gradus" ${PROJECT_IS_TOP_LEVEL})
option(GRADUS_CUDA "Build the back end for NVIDIA GPUs, which needs the CUDA toolkit and cuDNN" OFF)
option(GRADUS_TESTS "Build the tests, which need cmocka" OFF)
option(GRADUS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GRADUS_FUZZ "Build the fuzz targets, which need Clang" OFF)
option(GRADUS_WERROR "Treat warnings as errors" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${GRADUS_WERROR})
set(CMAKE_C_VISIBILITY_PRESET hidden) # but for what include/gradus/ declares
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE GRD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic)
# Fast even within a project that names no build type. No assertion is in a hot loop.
add_compile_options($<$<NOT:$<CONFIG:Debug>>:-O3> -UNDEBUG)
# The compiler may vectorise roots and choices, but never reorder or fuse arithmetic.
add_compile_options(-fno-fast-math -ffp-contract=off -fno-math-errno -fno-trapping-math)
if(GRADUS_SANITIZE OR GRADUS_FUZZ)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O2 -g1 $<$<BOOL:${GRADUS_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(${sanitizers})
endif()
include_directories(. include)

# ---- Dependencies: as targets, and as flags for those who link the installed static library ----

find_package(OpenMP REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(GRD_NEEDED REQUIRED IMPORTED_TARGET zlib jansson>=2.14 stb)
set(dependencies OpenMP::OpenMP_C Threads::Threads PkgConfig::GRD_NEEDED m ${CMAKE_DL_LIBS})
set(link_flags ${OpenMP_C_FLAGS} ${GRD_NEEDED_LDFLAGS} -pthread -lm -ldl)

# An optional feature is built if its libraries are there. Without them, it says what to install.
macro(optional_feature name)
  option(GRADUS_${name} "Use ${ARGN}, if installed" ON)
  if(GRADUS_${name})
    pkg_check_modules(GRD_${name} IMPORTED_TARGET ${ARGN})
  else()
    set(GRD_${name}_FOUND OFF)
  endif()
  add_compile_definitions(GRD_HAS_${name}=$<BOOL:${GRD_${name}_FOUND}>)
  if(GRD_${name}_FOUND)
    list(APPEND dependencies PkgConfig::GRD_${name})
    list(APPEND link_flags ${GRD_${name}_LDFLAGS})
  endif()
endmacro()
optional_feature(LIBARCHIVE libarchive)
optional_feature(CURL libcurl libmd)

add_compile_definitions(GRD_HAS_CUDA=$<BOOL:${GRADUS_CUDA}>)
if(GRADUS_CUDA)
  find_package(CUDAToolkit 13.0 REQUIRED)
  find_path(GRD_CUDNN_INCLUDE cudnn_graph.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
  find_library(GRD_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_BIN_DIR}/../lib64 ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
  set(cuda_libraries ${GRD_CUDNN_LIBRARY} ${CUDA_cublasLt_LIBRARY} ${CUDA_cudart_LIBRARY})
  list(APPEND dependencies ${cuda_libraries})
  list(APPEND link_flags ${cuda_libraries})
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# ---- The libraries ----

file(GLOB library_sources CONFIGURE_DEPENDS
     src/*.c src/ops/*.c nn/*.c nn/models/*.c optim/*.c optim/rules/*.c datasets/*.c train/*.c)
include(recipes/embed.cmake)
add_library(gradus_objects OBJECT ${library_sources} src/cpu/device.c ${embedded_recipes})
target_link_libraries(gradus_objects PRIVATE ${dependencies})
set(objects $<TARGET_OBJECTS:gradus_objects>)

# One kernel source, compiled once per instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/device\\.c$")
macro(add_kernels isa)
  add_library(gradus_${isa} OBJECT ${kernel_sources})
  target_compile_definitions(gradus_${isa} PRIVATE GRD_ISA=${isa}
                                                   GRD_ISA_HEADER="src/cpu/isa/${isa}.h")
  target_compile_options(gradus_${isa} PRIVATE ${ARGN})
  list(APPEND objects $<TARGET_OBJECTS:gradus_${isa}>)
endmacro()
add_kernels(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_kernels(avx2 -mavx2 -mfma)
  add_kernels(avx512 -mavx512f)
endif()

if(GRADUS_CUDA)
  add_subdirectory(cuda)
  list(APPEND objects $<TARGET_OBJECTS:gradus_cuda> $<TARGET_OBJECTS:gradus_cuda_kernels>)
endif()

include(GNUInstallDirs)
add_library(gradus_shared SHARED ${objects})
add_library(gradus_static STATIC ${objects})
set_target_properties(gradus_shared PROPERTIES EXPORT_NAME gradus VERSION ${PROJECT_VERSION}
                      SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set_target_properties(gradus_static PROPERTIES EXPORT_NAME static)
target_link_libraries(gradus_shared PRIVATE ${dependencies})
target_link_libraries(gradus_static PRIVATE "$<BUILD_INTERFACE:${dependencies}>"
                                            "$<INSTALL_INTERFACE:${link_flags}>")
foreach(library gradus_shared gradus_static)
  set_target_properties(${library} PROPERTIES OUTPUT_NAME gradus LINKER_LANGUAGE C)
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} INTERFACE m) # for the headers' inline functions
endforeach()

# Within another project, the library is of that project's kind.
add_library(gradus::static ALIAS gradus_static)
if(BUILD_SHARED_LIBS)
  add_library(gradus::gradus ALIAS gradus_shared)
else()
  add_library(gradus::gradus ALIAS gradus_static)
endif()

if(GRADUS_PROGRAM)
  add_subdirectory(apps)
  add_subdirectory(packaging)
  add_executable(bench_api EXCLUDE_FROM_ALL bench/api.c)
  target_link_libraries(bench_api gradus_shared)
endif()
if(GRADUS_FUZZ OR GRADUS_TESTS)
  add_subdirectory(tests/fuzz)
endif()
if(GRADUS_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
