eigenstream_test(solver_tests LIBRARIES eigenstream_test_support)
eigenstream_sources(solver_tests . EXCEPT sparse/)
