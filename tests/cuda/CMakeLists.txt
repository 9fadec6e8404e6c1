file(GLOB sources CONFIGURE_DEPENDS test_*.c)
add_runner(cuda_tests ${sources})

add_library(mock_driver MODULE mock_driver.c)
target_compile_options(mock_driver PRIVATE -Wno-missing-prototypes -Wno-unused-parameter)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY mock)

# Where the toolkit is installed, the build checks the backend's own declarations against its headers.
find_path(WICK_CUDA_HEADERS cublasLt.h HINTS /usr/local/cuda/include)
if(WICK_CUDA_HEADERS AND NOT CMAKE_CROSSCOMPILING)
  add_library(cuda_declarations OBJECT declarations.c)
  target_include_directories(cuda_declarations SYSTEM PRIVATE ${WICK_CUDA_HEADERS})
  target_link_libraries(cuda_declarations PRIVATE wick_internal)
endif()

set(common WK_DEVICE=cuda WK_TEST_SKIPS=${skips})
add_test(NAME cuda.kernels COMMAND cuda_tests test_kernels test_row_products)
set_tests_properties(cuda.kernels PROPERTIES ENVIRONMENT "${common}" SKIP_RETURN_CODE 77)

# With the mock for a driver, NVRTC compiles every kernel and no GPU is needed.
set(WICK_MOCK_CACHE ${CMAKE_CURRENT_BINARY_DIR}/cache CACHE PATH "Where the kernels compiled for the mock driver are kept")
add_test(NAME mock_cuda COMMAND ${PROJECT_SOURCE_DIR}/scripts/with-nvrtc ${CMAKE_CURRENT_BINARY_DIR}/mock $<TARGET_FILE:cuda_tests>)
set_tests_properties(mock_cuda PROPERTIES ENVIRONMENT "${common};WK_CACHE_DIR=${WICK_MOCK_CACHE}")
