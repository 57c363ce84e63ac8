include(${PROJECT_SOURCE_DIR}/cmake/package_blas.cmake)

add_library(eigenstream_ooc STATIC)
eigenstream_sources(eigenstream_ooc core device comm tiles algebra)
target_link_libraries(eigenstream_ooc PUBLIC eigenstream_options eigenstream_blas)

if(EIGENSTREAM_HAS_CUDA)
  target_link_libraries(eigenstream_ooc PUBLIC CUDA::cudart_static CUDA::cublas CUDA::cusolver)
  # Only the header is needed, since the library is loaded at run time.
  find_path(EIGENSTREAM_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS} ENV NCCL_HOME PATH_SUFFIXES include)
  if(EIGENSTREAM_NCCL_INCLUDE_DIR)
    target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${EIGENSTREAM_NCCL_INCLUDE_DIR})
    target_link_libraries(eigenstream_ooc PRIVATE ${CMAKE_DL_LIBS})
  endif()
  target_compile_definitions(eigenstream_ooc PRIVATE EIGENSTREAM_HAS_NCCL=$<BOOL:${EIGENSTREAM_NCCL_INCLUDE_DIR}>)
endif()

add_subdirectory(checkpoint)
add_subdirectory(io)
