file(GLOB sources CONFIGURE_DEPENDS *.c report/*.c)
add_library(gradus_apps OBJECT ${sources})
target_link_libraries(gradus_apps PUBLIC gradus_static ${dependencies})

# It has the library within it, so it runs from anywhere. Plug-ins call back into it.
add_executable(gradus)
target_link_libraries(gradus PRIVATE gradus_apps)
set_target_properties(gradus PROPERTIES ENABLE_EXPORTS ON
                                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# MPI is in a module that only mpirun makes the program load, so a plain run does not need it.
option(GRADUS_MPI "Use MPI, if installed" ON)
if(GRADUS_MPI)
  find_package(MPI COMPONENTS C)
endif()
target_compile_definitions(gradus_apps PRIVATE GRD_HAS_MPI=$<BOOL:${MPI_C_FOUND}>)
if(MPI_C_FOUND)
  add_library(gradus-mpi MODULE mpi/transport.c)
  target_link_libraries(gradus-mpi PRIVATE MPI::MPI_C)
  add_dependencies(gradus gradus-mpi)
  file(RELATIVE_PATH modules ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/gradus)
  set_target_properties(gradus PROPERTIES BUILD_RPATH ${CMAKE_CURRENT_BINARY_DIR}
                                          INSTALL_RPATH $ORIGIN/${modules})
  set_target_properties(gradus-mpi PROPERTIES PREFIX "" INSTALL_RPATH_USE_LINK_PATH ON)
  # The older kind of run path holds for a dlopen that a sanitizer has wrapped, too.
  target_link_options(gradus PRIVATE LINKER:--disable-new-dtags)
endif()
