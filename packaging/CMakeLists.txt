# What `cmake --install` and `cpack` deliver. No file holds the prefix, so it can be moved.
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME gradus)
set(data ${CMAKE_INSTALL_DATADIR})

install(TARGETS gradus)
if(TARGET gradus-mpi)
  install(TARGETS gradus-mpi DESTINATION ${CMAKE_INSTALL_LIBDIR}/gradus COMPONENT mpi)
endif()
install(TARGETS gradus_shared gradus_static EXPORT gradus)
install(DIRECTORY ../include/gradus TYPE INCLUDE)
install(DIRECTORY ../recipes DESTINATION ${data}/gradus FILES_MATCHING PATTERN *.json)
install(DIRECTORY ../docs ../examples TYPE DOC PATTERN __pycache__ EXCLUDE)
install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)

install(EXPORT gradus NAMESPACE gradus:: FILE gradusConfig.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/gradus)
write_basic_package_version_file(gradusConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gradusConfigVersion.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/gradus)

file(RELATIVE_PATH headers_from_libraries ${CMAKE_INSTALL_FULL_LIBDIR}
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN link_flags " " private_flags)
configure_file(gradus.pc.in gradus.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gradus.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(FILES completion.bash DESTINATION ${data}/bash-completion/completions RENAME gradus)
install(FILES completion.zsh DESTINATION ${data}/zsh/vendor-completions RENAME _gradus)
install(FILES completion.fish DESTINATION ${data}/fish/vendor_completions.d RENAME gradus.fish)

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR) # the program writes its own page
  add_custom_command(OUTPUT gradus.1 COMMAND gradus manual >gradus.1 DEPENDS gradus)
  add_custom_target(gradus_manual ALL DEPENDS gradus.1)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gradus.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Gradus developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON) # MPI is a package apart, so that others need not install it
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON) # Depends follows from what is linked

set(CPACK_DEBIAN_GRADUS_PACKAGE_NAME gradus)
set(CPACK_DEBIAN_GRADUS_DESCRIPTION "The gradus program, and the C library with its headers.")
set(CPACK_DEBIAN_GRADUS_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_GRADUS_PACKAGE_SUGGESTS "dataset-fashion-mnist, gradus-mpi")
set(CPACK_DEBIAN_MPI_DESCRIPTION "Lets mpirun spread a comparison over several machines.")
set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "gradus (= ${PROJECT_VERSION})")
set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS mpi-default-bin)
if(PROJECT_IS_TOP_LEVEL)
  include(CPack)
endif()
