add_library(old_wgpu MODULE old_library.c)
add_library(failing_vulkan MODULE failing_vulkan.c)
target_link_options(failing_vulkan PRIVATE LINKER:-soname,libvulkan.so.1)

# The CUDA backend's kernel tests hold for any GPU.
file(GLOB sources CONFIGURE_DEPENDS test_*.c ../cuda/test_kernels.c)
add_runner(webgpu_tests ${sources})
add_dependencies(webgpu_tests old_wgpu failing_vulkan)
set_source_files_properties(test_loading.c PROPERTIES COMPILE_DEFINITIONS OLD_LIBRARY="$<TARGET_FILE:old_wgpu>")
set_source_files_properties(test_faults.c PROPERTIES COMPILE_DEFINITIONS FAILING_VULKAN="$<TARGET_FILE:failing_vulkan>")

# These load wgpu-native themselves.
foreach(part loading faults)
  add_test(NAME webgpu.${part} COMMAND webgpu_tests test_${part})
  set_tests_properties(webgpu.${part} PROPERTIES ENVIRONMENT WK_DEVICE=cpu SKIP_RETURN_CODE 77)
endforeach()

# These are skipped where there is no wgpu-native or no adapter.
foreach(part adapter kernels)
  add_test(NAME webgpu.${part} COMMAND webgpu_tests test_${part})
  set_tests_properties(webgpu.${part} PROPERTIES ENVIRONMENT "WK_DEVICE=webgpu;WK_TEST_SKIPS=${skips}" SKIP_RETURN_CODE 77)
endforeach()
set_property(TEST webgpu.kernels APPEND PROPERTY ENVIRONMENT ${quick_compiles})

# Only `make test-webgpu` runs these, since it has installed what they need.
add_test(NAME webgpu.declarations CONFIGURATIONS lavapipe COMMAND sh -c "${CMAKE_C_COMPILER} -O2 -c -o /dev/null \
  -I'${PROJECT_SOURCE_DIR}/include' -I'${PROJECT_SOURCE_DIR}/src' -isystem \"$WICK_WEBGPU_HEADERS\" \
  '${CMAKE_CURRENT_SOURCE_DIR}/declarations.c'")
if(WICK_PROGRAMS)
  add_test(NAME webgpu.digits CONFIGURATIONS lavapipe COMMAND bash ${PROJECT_SOURCE_DIR}/tests/examples/digits.sh
           $<TARGET_FILE:digits> ${PROJECT_SOURCE_DIR}/examples/digits/digits.csv)
  set_tests_properties(webgpu.digits PROPERTIES ENVIRONMENT "WK_DEVICE=webgpu;WK_WEBGPU_BASELINE=1")
endif()
