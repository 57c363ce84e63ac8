eigenstream_test(solver_tests SOURCES check_test.cpp cpu_kernels_test.cpp data_test.cpp eig_test.cpp input_test.cpp
                 iterative_test.cpp overlap_test.cpp passes_test.cpp reader_test.cpp svd_test.cpp
                 LIBRARIES eigenstream_test_support)
