eigenstream_test(batch_tests LIBRARIES eigenstream_batch)
eigenstream_sources(batch_tests . EXCEPT "sparse/|bench/")

add_executable(batch_bench bench/batch_bench.cpp)
target_link_libraries(batch_bench PRIVATE eigenstream_batch)
# Its own code only calls the libraries.
target_compile_options(batch_bench PRIVATE -O1)
if(EIGENSTREAM_HAS_CUDA)
  target_sources(batch_bench PRIVATE bench/cuda/rivals.cpp)
endif()
