eigenstream_test(ranks_test SOURCES block_cyclic_test.cpp claim_test.cpp collectives_test.cpp grid_share_test.cpp placement_test.cpp
                 resume_test.cpp team_test.cpp ../ooc/checkpoint/checkpoint_test.cpp LIBRARIES eigenstream_solver)
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/checkpoints_version_1.tar.gz DESTINATION ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(ranks_test PRIVATE STORED_CHECKPOINTS="${CMAKE_CURRENT_BINARY_DIR}/checkpoints_version_1")

# More ranks than cores, perhaps as root in a container. Other launchers ignore Open MPI's variables.
set(launcher_environment OMP_NUM_THREADS=1 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_hwloc_base_binding_policy=none)
foreach(ranks IN ITEMS 3 4)
  add_test(NAME ranks_test_on_${ranks} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks}
           $<TARGET_FILE:ranks_test> --gtest_brief=1 --gtest_filter=Team.*:Collectives.*:BlockCyclic*)
  set_tests_properties(ranks_test_on_${ranks} PROPERTIES ENVIRONMENT "${launcher_environment}" TIMEOUT 300)
endforeach()
