target_sources(eigenstream PRIVATE cg.cpp commands.cpp residuals.cpp sparse_solve.cpp)
target_link_libraries(eigenstream PRIVATE eigenstream_sparse)
