add_library(eigenstream_solver STATIC)
eigenstream_sources(eigenstream_solver . EXCEPT sparse/)
target_link_libraries(eigenstream_solver PUBLIC eigenstream_mpi)

add_library(eigenstream_cg STATIC)
eigenstream_sources(eigenstream_cg sparse)
target_link_libraries(eigenstream_cg PUBLIC eigenstream_ooc)
