pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# A plug-in whose interface is of another version.
add_library(outdated MODULE optim/outdated.c)
set_target_properties(outdated PROPERTIES PREFIX "")

# The program, with calls that can be made to fail.
add_executable(faulty faults.c)
target_link_libraries(faulty gradus_apps)
set_target_properties(faulty PROPERTIES ENABLE_EXPORTS ON)
foreach(call malloc calloc realloc strdup asprintf mmap mkdir rename fflush fsync fopen __getdelim)
  target_link_options(faulty PRIVATE -Wl,--wrap=${call})
endforeach()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC ${support_sources})
target_link_libraries(support PUBLIC gradus_static ${dependencies} PkgConfig::CMOCKA)
target_compile_definitions(support PUBLIC GRADUS_PROGRAM="$<TARGET_FILE:gradus>"
                                          BUILD_FOLDER="${PROJECT_BINARY_DIR}"
                                          TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

file(GLOB test_sources CONFIGURE_DEPENDS */test_*.c)
if(NOT (GRD_CURL_FOUND AND GRD_LIBARCHIVE_FOUND))
  list(FILTER test_sources EXCLUDE REGEX "/test_fetch\\.c$")
endif()
if(NOT TARGET gradus-mpi)
  list(FILTER test_sources EXCLUDE REGEX "/test_mpi\\.c$")
endif()
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} support)
  set_target_properties(${name} PROPERTIES ENABLE_EXPORTS ON)
  add_test(NAME ${name} COMMAND ${name})
  # Tests ask for more threads than there may be cores.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT OMP_WAIT_POLICY=passive)
endforeach()

# These run again on the GPU, and are skipped where there is none.
if(GRADUS_CUDA)
  foreach(name test_ops test_planner test_rules test_optimizer test_conformance test_gpu)
    add_test(NAME cuda_${name} COMMAND ${name})
    set_tests_properties(cuda_${name} PROPERTIES LABELS cuda SKIP_RETURN_CODE 77
                         ENVIRONMENT "GRADUS_TEST_CUDA=1;OMP_WAIT_POLICY=passive")
  endforeach()
endif()

# The public headers as C++, against the shared library.
enable_language(CXX)
add_executable(test_cplusplus train/test_cplusplus.cpp)
target_link_libraries(test_cplusplus gradus_shared)
set_target_properties(test_cplusplus PROPERTIES CXX_STANDARD 23 CXX_EXTENSIONS OFF
                                                CXX_SCAN_FOR_MODULES OFF)
add_test(NAME test_cplusplus COMMAND test_cplusplus)

# Users' programs may be older than the library.
add_library(old_programs OBJECT ../examples/custom_optimizer.c train/test_cplusplus.cpp)
set_target_properties(old_programs PROPERTIES C_STANDARD 11 CXX_STANDARD 11 CXX_EXTENSIONS OFF
                                              EXPORT_COMPILE_COMMANDS OFF)
