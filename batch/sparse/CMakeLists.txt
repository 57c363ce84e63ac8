add_library(eigenstream_sparse STATIC
  analysis.cpp device_schedule.cpp footprint.cpp schedule.cpp solve.cpp stacks.cpp system_files.cpp
  cg.cpp compressed.cpp host_rows.cpp incomplete_cholesky.cpp parted_vector.cpp preconditioner.cpp recurrence.cpp
  run_rows.cpp storage.cpp survey.cpp tiled_rows.cpp vectors.cpp)
target_link_libraries(eigenstream_sparse PUBLIC eigenstream_batch)

option(EIGENSTREAM_SUITESPARSE "Build batch sparse-solve when SuiteSparse's KLU is found" ON)
find_path(KLU_INCLUDE_DIR klu.h PATH_SUFFIXES suitesparse)
find_library(KLU_LIBRARY klu)
if(EIGENSTREAM_SUITESPARSE AND KLU_INCLUDE_DIR AND KLU_LIBRARY)
  set(EIGENSTREAM_HAS_KLU ON PARENT_SCOPE)
  target_sources(eigenstream_sparse PRIVATE klu.cpp)
  target_sources(lint_only PRIVATE klu_absent.cpp)
  target_include_directories(eigenstream_sparse SYSTEM PUBLIC $<BUILD_INTERFACE:${KLU_INCLUDE_DIR}>)
  target_link_libraries(eigenstream_sparse PUBLIC ${KLU_LIBRARY})
else()
  message(STATUS "eigenstream: building without SuiteSparse, which batch sparse-solve needs")
  target_sources(eigenstream_sparse PRIVATE klu_absent.cpp)
endif()

if(EIGENSTREAM_HAS_CUDA)
  target_sources(eigenstream_sparse PRIVATE cuda/kernels.cu)
endif()
