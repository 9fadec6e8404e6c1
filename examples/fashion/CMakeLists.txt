pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)

add_library(fashion_model STATIC model.c)
target_link_libraries(fashion_model PUBLIC example_support)

add_executable(fashion main.c data.c team.c)
target_link_libraries(fashion PRIVATE fashion_model PkgConfig::ZLIB)
if(TARGET wick_mpi)
  target_link_libraries(fashion PRIVATE wick_mpi)
  target_compile_definitions(fashion PRIVATE WITH_MPI)
endif()
