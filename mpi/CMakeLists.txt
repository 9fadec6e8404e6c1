# libwick-mpi, built on the public API where Open MPI is found.
pkg_check_modules(OPEN_MPI IMPORTED_TARGET GLOBAL ompi-c)
if(NOT OPEN_MPI_FOUND)
  return()
endif()

add_library(wick_mpi SHARED agreement.c buckets.c collectives.c)
target_link_libraries(wick_mpi PUBLIC wick PkgConfig::OPEN_MPI)
set_target_properties(wick_mpi PROPERTIES OUTPUT_NAME wick-mpi C_VISIBILITY_PRESET hidden
                      VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN
                      BUILD_RPATH_USE_ORIGIN ON LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

configure_file(wick-mpi.pc.in wick-mpi.pc @ONLY)
install(TARGETS wick_mpi)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/wick-mpi.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
