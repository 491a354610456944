cmake_minimum_required(VERSION 3.19)
project(gradus VERSION 0.1.0 LANGUAGES C)

option(GRADUS_TESTS "Build the tests, which need cmocka" OFF)
option(GRADUS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(GRADUS_FUZZ "Build the fuzz targets, which need Clang" OFF)
option(GRADUS_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE -O3) # assertions stay on: none is in a hot loop
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(OpenMP REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson>=2.14)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)

add_compile_definitions(_GNU_SOURCE GRD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic $<$<BOOL:${GRADUS_WERROR}>:-Werror>)
# The compiler may vectorise roots and choices, but never reorder or fuse arithmetic.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math)
if(GRADUS_SANITIZE OR GRADUS_FUZZ)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O2 -g1 $<$<BOOL:${GRADUS_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_link_options(${sanitizers})
endif()
include_directories(. include)
link_libraries(OpenMP::OpenMP_C Threads::Threads ZLIB::ZLIB PkgConfig::JANSSON PkgConfig::STB m
               ${CMAKE_DL_LIBS})

# An optional feature is built if its libraries are there. Without them, it says what to install.
function(optional_feature name)
  option(GRADUS_${name} "Use ${ARGN}, if installed" ON)
  if(GRADUS_${name})
    pkg_check_modules(${name} IMPORTED_TARGET ${ARGN})
  endif()
  if(GRADUS_${name} AND ${name}_FOUND)
    add_compile_definitions(GRD_HAS_${name})
    link_libraries(PkgConfig::${name})
  endif()
endfunction()
optional_feature(LIBARCHIVE libarchive)
optional_feature(CURL libcurl libmd)

file(GLOB library_sources CONFIGURE_DEPENDS
     src/*.c src/ops/*.c nn/*.c nn/models/*.c optim/*.c optim/rules/*.c
     datasets/*.c train/*.c)
include(recipes/embed.cmake)
add_library(libgradus STATIC ${library_sources} src/cpu/device.c ${embedded_recipes})
set_target_properties(libgradus PROPERTIES OUTPUT_NAME gradus)

# One kernel source, compiled once per instruction set.
file(GLOB kernel_sources CONFIGURE_DEPENDS src/cpu/*.c)
list(FILTER kernel_sources EXCLUDE REGEX "/device\\.c$")
function(add_kernels isa header)
  add_library(${isa} OBJECT ${kernel_sources})
  target_compile_definitions(${isa} PRIVATE GRD_ISA=${isa} GRD_ISA_HEADER="${header}")
  target_compile_options(${isa} PRIVATE ${ARGN})
  target_sources(libgradus PRIVATE $<TARGET_OBJECTS:${isa}>)
endfunction()
add_kernels(portable src/cpu/isa/portable.h)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  add_kernels(avx2 src/cpu/isa/avx2.h -mavx2 -mfma)
  add_kernels(avx512 src/cpu/isa/avx512.h -mavx512f)
endif()

file(GLOB app_sources CONFIGURE_DEPENDS apps/*.c apps/report/*.c)
add_library(apps OBJECT ${app_sources})
add_executable(gradus $<TARGET_OBJECTS:apps>)
target_link_libraries(gradus libgradus)
set_target_properties(gradus PROPERTIES ENABLE_EXPORTS ON) # plug-ins call back into it

file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  if(GRADUS_FUZZ)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} libgradus -fsanitize=fuzzer)
  elseif(GRADUS_TESTS) # only compiled, so that they keep up
    add_library(fuzz_${name} OBJECT ${source})
  endif()
endforeach()

if(GRADUS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
