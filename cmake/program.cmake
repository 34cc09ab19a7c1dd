# The cortado program, and its installation.
file(GLOB program_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/cli/*.c)
add_executable(cortado ${program_sources})
target_link_libraries(cortado PRIVATE cortado_library)
target_link_options(cortado PRIVATE LINKER:--gc-sections)
