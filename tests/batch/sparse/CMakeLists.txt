eigenstream_test(sparse_tests SOURCES sparse_test.cpp ${PROJECT_SOURCE_DIR}/tests/solver/sparse/cg_test.cpp
  LIBRARIES eigenstream_sparse eigenstream_cg eigenstream_test_support)
target_compile_definitions(sparse_tests PRIVATE EIGENSTREAM_HAS_KLU=$<BOOL:${EIGENSTREAM_HAS_KLU}>)

if(EIGENSTREAM_HAS_KLU)
  add_executable(sparse_bench sparse_bench.cpp)
  find_library(AMD_LIBRARY amd REQUIRED)
  target_link_libraries(sparse_bench PRIVATE eigenstream_sparse eigenstream_cg ${AMD_LIBRARY})
  target_compile_options(sparse_bench PRIVATE -O1)
  if(EIGENSTREAM_HAS_CUDA)
    target_sources(sparse_bench PRIVATE cuda/vendor.cpp)
    target_link_libraries(sparse_bench PRIVATE CUDA::cusparse)
  endif()
endif()
