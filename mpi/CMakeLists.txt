set(MPI_CXX_SKIP_MPICXX ON)
set(MPI_DETERMINE_LIBRARY_VERSION ON)
find_package(MPI 3.0 REQUIRED COMPONENTS CXX)

# ScaLAPACK must have been built for the same MPI. Its own package files name wrong paths or missing packages.
set(EIGENSTREAM_SCALAPACK "" CACHE STRING "ScaLAPACK's libraries, such as MKL's; searched for when empty")
set(scalapack_libraries ${EIGENSTREAM_SCALAPACK})
if(NOT scalapack_libraries)
  include(CheckCXXSymbolExists)
  set(CMAKE_REQUIRED_LIBRARIES MPI::MPI_CXX)
  check_cxx_symbol_exists(OPEN_MPI mpi.h EIGENSTREAM_OPEN_MPI)
  set(flavour mpich)
  if(EIGENSTREAM_OPEN_MPI)
    set(flavour openmpi)
  endif()
  find_library(EIGENSTREAM_SCALAPACK_LIBRARY NAMES scalapack-${flavour} scalapack NAMES_PER_DIR REQUIRED)
  set(scalapack_libraries ${EIGENSTREAM_SCALAPACK_LIBRARY})
endif()

add_library(eigenstream_mpi STATIC blacs.cpp claim.cpp distributed_matrix.cpp exchange.cpp grid_share.cpp launcher.cpp
            mpi_communicator.cpp node.cpp placement.cpp scalapack.cpp shares.cpp world.cpp)
target_link_libraries(eigenstream_mpi PUBLIC eigenstream_ooc PRIVATE ${scalapack_libraries} MPI::MPI_CXX)
