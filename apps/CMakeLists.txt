file(GLOB sources CONFIGURE_DEPENDS *.c report/*.c)
add_library(gradus_apps OBJECT ${sources})
target_link_libraries(gradus_apps PUBLIC gradus_static ${dependencies})

# It has the library within it, so it runs from anywhere. Plug-ins call back into it.
add_executable(gradus)
target_link_libraries(gradus PRIVATE gradus_apps)
set_target_properties(gradus PROPERTIES ENABLE_EXPORTS ON
                                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
