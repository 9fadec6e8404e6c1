set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Answers run.py for the workloads that it is linked with. A peer written in C can be built on it too.
add_library(bench_server STATIC worker.c)
target_include_directories(bench_server PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(bench_server PUBLIC example_support)

file(GLOB area_sources CONFIGURE_DEPENDS areas/*.c)
add_executable(bench_worker ${area_sources})
target_link_libraries(bench_worker PRIVATE bench_server)

# An area that needs more, such as an example's model, says so in a file of its own.
file(GLOB area_needs CONFIGURE_DEPENDS areas/*.cmake)
foreach(needs IN LISTS area_needs)
  include(${needs})
endforeach()
