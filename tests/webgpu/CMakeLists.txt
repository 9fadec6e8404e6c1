add_library(old_wgpu MODULE old_library.c)

# The CUDA backend's kernel tests hold for any GPU.
file(GLOB sources CONFIGURE_DEPENDS test_*.c ../cuda/test_kernels.c ../support/*.c)
add_executable(webgpu_tests ${sources})
add_dependencies(webgpu_tests old_wgpu)
set_source_files_properties(test_loading.c PROPERTIES COMPILE_DEFINITIONS OLD_LIBRARY="$<TARGET_FILE:old_wgpu>")
target_include_directories(webgpu_tests PRIVATE ..)
target_link_libraries(webgpu_tests PRIVATE wick_static wick_internal PkgConfig::CMOCKA Threads::Threads m ${CMAKE_DL_LIBS})
set_target_properties(webgpu_tests PROPERTIES BUILD_RPATH $ORIGIN)

add_test(NAME loading_webgpu COMMAND webgpu_tests test_loading)
set_tests_properties(loading_webgpu PROPERTIES ENVIRONMENT WK_DEVICE=cpu LABELS brief)

# These are skipped where there is no wgpu-native or no adapter.
foreach(part adapter kernels)
  add_test(NAME webgpu.${part} COMMAND webgpu_tests test_${part})
  set_tests_properties(webgpu.${part} PROPERTIES ENVIRONMENT "WK_DEVICE=webgpu;WK_TEST_SKIPS=${skips}" SKIP_RETURN_CODE 77)
endforeach()

# What `make test-webgpu` runs by default. lavapipe compiles too slowly for the whole suite to run on every change,
# so these are the tests that reach the most kinds of kernel in the least time. A missing adapter fails them.
function(add_brief_run name environment)
  add_test(NAME brief_webgpu.${name} CONFIGURATIONS lavapipe COMMAND ${ARGN})
  set_tests_properties(brief_webgpu.${name} PROPERTIES ENVIRONMENT "WK_DEVICE=webgpu;${environment}" LABELS brief
                       TIMEOUT 300)
endfunction()
add_brief_run(declarations "" sh -c "${CMAKE_C_COMPILER} -O2 -c -o /dev/null -I'${PROJECT_SOURCE_DIR}/include' \
  -I'${PROJECT_SOURCE_DIR}/src' -isystem \"$WICK_WEBGPU_HEADERS\" '${CMAKE_CURRENT_SOURCE_DIR}/declarations.c'")
add_brief_run(programs WK_TEST_COUNT=25 wick_tests small_programs)
add_brief_run(suite "" wick_tests --quick test_capture test_dtypes test_known_faults test_profile test_quantized_kernels
              test_sets test_tensors test_threads test_transactions)
add_brief_run(kernels "" webgpu_tests test_kernels)
add_brief_run(adapter "" webgpu_tests test_adapter)
if(WICK_PROGRAMS)
  add_brief_run(digits WK_WEBGPU_BASELINE=1 bash ${PROJECT_SOURCE_DIR}/tests/examples/digits.sh $<TARGET_FILE:digits>
                ${PROJECT_SOURCE_DIR}/examples/digits/digits.csv)
endif()
