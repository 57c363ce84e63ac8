include(${PROJECT_SOURCE_DIR}/cmake/package_blas.cmake)

add_library(eigenstream_ooc STATIC)
eigenstream_sources(eigenstream_ooc core device comm tiles algebra)
target_link_libraries(eigenstream_ooc PUBLIC eigenstream_options eigenstream_blas)

if(EIGENSTREAM_HAS_CUDA)
  target_link_libraries(eigenstream_ooc PUBLIC CUDA::cudart_static CUDA::cublas CUDA::cusolver)
endif()

add_subdirectory(checkpoint)
add_subdirectory(io)
