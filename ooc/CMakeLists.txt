include(${PROJECT_SOURCE_DIR}/cmake/package_blas.cmake)

add_library(eigenstream_ooc STATIC
  context.cpp device.cpp emulation.cpp equipment.cpp host_pool.cpp pages.cpp planner.cpp scheduler.cpp scratch_file.cpp
  staging.cpp team.cpp tile_store.cpp timeline.cpp transfer.cpp units.cpp
  cpu/device.cpp cpu/executor.cpp cpu/lapack.cpp cpu/product.cpp)
target_link_libraries(eigenstream_ooc PUBLIC eigenstream_options eigenstream_blas)

if(EIGENSTREAM_HAS_CUDA)
  target_sources(eigenstream_ooc PRIVATE cuda/blas.cu cuda/clock.cpp cuda/code.cu cuda/device.cpp cuda/discovery.cpp
                 cuda/queue.cpp)
  target_link_libraries(eigenstream_ooc PUBLIC CUDA::cudart_static CUDA::cublas CUDA::cusolver)
endif()

add_subdirectory(checkpoint)
add_subdirectory(io)
