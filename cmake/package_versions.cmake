# Tells the program which libraries it is built on, for --version.
set(libraries ${EIGENSTREAM_BLAS_NAME})

# The first line of MPI's own description, up to its first comma.
get_directory_property(mpi DIRECTORY ${PROJECT_SOURCE_DIR}/mpi DEFINITION MPI_CXX_LIBRARY_VERSION_STRING)
string(REGEX REPLACE "[,\n].*" "" mpi "${mpi}")
string(REGEX REPLACE "[\t ]+" " " mpi "${mpi}")
list(APPEND libraries ${mpi})

# ScaLAPACK, KLU and CHOLMOD say their versions only in their files' names.
foreach(library IN ITEMS ${EIGENSTREAM_SCALAPACK_LIBRARY} ${KLU_LIBRARY} ${CHOLMOD_LIBRARY})
  if(EXISTS ${library})
    file(REAL_PATH ${library} library)
    cmake_path(GET library FILENAME name)
    list(APPEND libraries ${name})
  endif()
endforeach()

function(name_library name folder variable)
  get_directory_property(version DIRECTORY ${PROJECT_SOURCE_DIR}/${folder} DEFINITION ${variable})
  if(version)
    set(libraries ${libraries} "${name} ${version}" PARENT_SCOPE)
  endif()
endfunction()
name_library(HDF5 ooc/io/scientific HDF5_VERSION)
name_library(zlib ooc/io ZLIB_VERSION_STRING)
name_library(xxHash ooc/checkpoint XXHASH_VERSION)
name_library(Boost jobs Boost_VERSION)
name_library(fmt . fmt_VERSION)
name_library(nlohmann-json . nlohmann_json_VERSION)

list(JOIN libraries ", " libraries)
target_compile_definitions(eigenstream PRIVATE "EIGENSTREAM_LIBRARIES=\"${libraries}\"")
