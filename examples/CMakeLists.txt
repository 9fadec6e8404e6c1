set(CMAKE_BUILD_RPATH_USE_ORIGIN ON) # so that a build folder can be copied to another machine
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

pkg_check_modules(SUPPORT_NEEDS REQUIRED IMPORTED_TARGET jansson)
pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(example_support STATIC ${support_sources})
target_include_directories(example_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_support PUBLIC wick m PkgConfig::SUPPORT_NEEDS)

add_executable(digits digits/digits.c)
target_link_libraries(digits PRIVATE example_support)

add_executable(heat heat/heat.c)
target_link_libraries(heat PRIVATE example_support PkgConfig::STB)

add_executable(smoothing smoothing/smoothing.c)
target_link_libraries(smoothing PRIVATE example_support)

# The larger examples build themselves, each in NAME.parts, since its program takes the name.
file(GLOB lists RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(name ${list} DIRECTORY)
  add_subdirectory(${name} ${name}.parts)
endforeach()
