# Every rank runs the tests' usual runner, on the device that WK_DEVICE names.
if(NOT TARGET wick_mpi OR CMAKE_CROSSCOMPILING)
  add_test(NAME mpi COMMAND sh -c "echo 'Skipped the tests of libwick-mpi: no Open MPI' >>'${skips}'; exit 77")
  set_tests_properties(mpi PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# The runner reaches into the static library, so libwick-mpi's sources are compiled in: the shared one would bring a
# second Wick.
file(GLOB sources CONFIGURE_DEPENDS test_mpi.c ${PROJECT_SOURCE_DIR}/mpi/*.c)
add_runner(mpi_tests ${sources})
target_link_libraries(mpi_tests PRIVATE PkgConfig::WICK_OPEN_MPI)

set(run ${CMAKE_CURRENT_SOURCE_DIR}/run.sh)
add_test(NAME mpi.2_ranks COMMAND ${run} 2 $<TARGET_FILE:mpi_tests>)
add_test(NAME mpi.3_ranks COMMAND ${run} 3 $<TARGET_FILE:mpi_tests>)
