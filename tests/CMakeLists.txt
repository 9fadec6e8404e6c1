# The suite runs on each of these. A backend joins by adding its name; `cpu` runs once for each instruction set.
set(devices cpu reference cuda webgpu)

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

if(CMAKE_CROSSCOMPILING_EMULATOR)
  list(JOIN CMAKE_CROSSCOMPILING_EMULATOR " " emulator)
  add_compile_definitions("EMULATOR=\"${emulator}\"")
endif()

file(GLOB sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support OBJECT ${sources})
target_include_directories(test_support PUBLIC .)
target_link_libraries(test_support PUBLIC wick_static wick_internal PkgConfig::CMOCKA Threads::Threads m ${CMAKE_DL_LIBS})

# The arguments after `name` are its sources. Copied to a machine that lacks its shared libraries, it finds them in its
# own folder.
function(add_runner name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE test_support)
  set_target_properties(${name} PROPERTIES BUILD_RPATH $ORIGIN)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS test_*.c programs/*.c)
add_runner(wick_tests ${sources})

# A public function with no test fails the build.
file(GLOB_RECURSE checked CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.h *.c)
add_custom_command(OUTPUT covered DEPENDS ${checked} check_coverage.cmake COMMENT "Checking that each function has a test"
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/check_coverage.cmake
  COMMAND ${CMAKE_COMMAND} -E touch covered)
add_custom_target(check_coverage ALL DEPENDS covered)

# The arguments after `selection` are the run's environment.
function(add_run name selection)
  add_test(NAME ${name} COMMAND wick_tests ${selection})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${ARGN}" SKIP_RETURN_CODE 77)
endfunction()

# Enough random programs of each kind to hold every operation, for the runs that are several times slower.
set(few_programs WK_TEST_COUNT=200)
if(CMAKE_CROSSCOMPILING OR WICK_SANITIZE)
  set(cpu_settings ${few_programs})
endif()

set(instruction_sets ${WICK_INSTRUCTION_SETS})
# Sanitizers need to see each piece of code run only once. `reference` runs as the others' judge, and the baseline
# in the eager run.
if(WICK_SANITIZE AND "avx2" IN_LIST instruction_sets)
  list(REMOVE_ITEM devices reference)
  list(REMOVE_ITEM instruction_sets baseline)
  set(eager_settings WK_ISA=baseline ${few_programs})
endif()

foreach(device ${devices})
  if(NOT device STREQUAL "reference")
    add_run(${device}.slow --slow WK_DEVICE=${device})
    add_run(${device}.eager --quick WK_DEVICE=${device} WK_EAGER=1 ${eager_settings})
  endif()
  if(device STREQUAL "cpu")
    foreach(isa ${instruction_sets})
      add_run(cpu.${isa} --quick WK_DEVICE=cpu WK_ISA=${isa} ${cpu_settings})
    endforeach()
  else()
    add_run(${device} --quick WK_DEVICE=${device})
  endif()
endforeach()
# It takes as long as WebGPU's other runs together, so it starts first.
set_tests_properties(webgpu PROPERTIES COST 1000)
# With these, lavapipe compiles twice as fast, to slower code. That pays where thousands of small kernels run once.
set(quick_compiles GALLIVM_PERF=nopt LP_NATIVE_VECTOR_WIDTH=128 LP_NUM_THREADS=0)
set_property(TEST webgpu webgpu.eager APPEND PROPERTY ENVIRONMENT ${quick_compiles})

# CTest hides the output of a skipped run, so the reasons are gathered in a file and shown at the end.
set(skips ${CMAKE_CURRENT_BINARY_DIR}/skipped.txt)
get_property(runs DIRECTORY PROPERTY TESTS)
set_property(TEST ${runs} APPEND PROPERTY ENVIRONMENT WK_TEST_SKIPS=${skips})
file(WRITE ${PROJECT_BINARY_DIR}/CTestCustom.cmake
     "set(CTEST_CUSTOM_PRE_TEST \"truncate -s 0 '${skips}'\")\nset(CTEST_CUSTOM_POST_TEST \"cat '${skips}'\")\n")

# For `make coverage`: tests that reach most of the WebGPU backend, and give lavapipe little to compile.
if(WICK_INSTRUMENTED)
  add_test(NAME sanitized_webgpu CONFIGURATIONS coverage
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-webgpu $<TARGET_FILE:wick_tests> --quick
                   small_programs test_einsum test_known_faults test_profile test_sets test_tensors test_transactions)
  set_property(TEST sanitized_webgpu PROPERTY ENVIRONMENT WK_DEVICE=webgpu WK_TEST_COUNT=5 ${quick_compiles}
               LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/lavapipe-leaks.txt)
endif()

# The other suites need a C++ compiler, a shell that can start their programs, or a GPU's libraries.
if(CMAKE_CROSSCOMPILING)
  return()
endif()

enable_language(CXX)
add_executable(cpp_user cpp_user.cpp)
set_target_properties(cpp_user PROPERTIES CXX_STANDARD 17 CXX_EXTENSIONS OFF)
target_compile_options(cpp_user PRIVATE -Wpedantic)
target_link_libraries(cpp_user PRIVATE wick)
add_test(NAME cpp_user COMMAND cpp_user)

file(GLOB other_suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list ${other_suites})
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
