pkg_check_modules(JANSSON REQUIRED IMPORTED_TARGET jansson)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(wick_cli ${sources})
target_compile_definitions(wick_cli PRIVATE _GNU_SOURCE)
target_link_libraries(wick_cli PRIVATE wick PkgConfig::JANSSON m)

# Built or installed, the program finds the library from its own place, so either tree can be moved.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(wick_cli PROPERTIES OUTPUT_NAME wick RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                      BUILD_RPATH_USE_ORIGIN ON INSTALL_RPATH $ORIGIN/${to_libraries})
install(TARGETS wick_cli)
