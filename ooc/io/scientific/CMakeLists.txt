# The formats that hold arrays by name. Each library is optional, and a job that needs a missing one says so.
eigenstream_sources(eigenstream_ooc arrays)
target_sources(eigenstream_ooc PRIVATE variables.cpp)

pkg_check_modules(MATIO matio>=1.5.18)
pkg_check_modules(LIBZIP IMPORTED_TARGET libzip>=1.2)
pkg_check_modules(NETCDF netcdf>=4.8)
find_package(HDF5 1.10.7 COMPONENTS C)

if(HDF5_FOUND)
  eigenstream_sources(eigenstream_ooc hdf5 EXCEPT absent)
  target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
  target_link_libraries(eigenstream_ooc PRIVATE ${HDF5_C_LIBRARIES})
else()
  message(STATUS "eigenstream: HDF5 is missing, so HDF5 and MAT 7.3 files are not read or written")
  target_sources(eigenstream_ooc PRIVATE hdf5/absent.cpp)
endif()

if(MATIO_FOUND)
  target_sources(eigenstream_ooc PRIVATE mat5.cpp)
  # Its own library alone: Debian's list goes on with an HDF5 that is not where it says.
  list(GET MATIO_LINK_LIBRARIES 0 matio_library)
  target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${MATIO_INCLUDEDIR})
  target_link_libraries(eigenstream_ooc PRIVATE ${matio_library})
else()
  message(STATUS "eigenstream: matio is missing, so MAT files of versions 5 to 7 are not read")
endif()

if(LIBZIP_FOUND)
  target_sources(eigenstream_ooc PRIVATE npz.cpp)
  target_link_libraries(eigenstream_ooc PRIVATE PkgConfig::LIBZIP)
else()
  message(STATUS "eigenstream: libzip is missing, so .npz files are not read")
endif()

# netCDF-C is not linked but loaded at its first use, by the name that ends in its interface's number.
if(NETCDF_FOUND)
  list(GET NETCDF_LINK_LIBRARIES 0 netcdf_library)
  file(REAL_PATH ${netcdf_library} netcdf_library)
  string(REGEX REPLACE "(\\.so\\.[0-9]+)[.0-9]*$" "\\1" netcdf_library ${netcdf_library})
  target_sources(eigenstream_ooc PRIVATE netcdf.cpp netcdf_library.cpp)
  target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${NETCDF_INCLUDE_DIRS})
  target_link_libraries(eigenstream_ooc PRIVATE ${CMAKE_DL_LIBS})
else()
  message(STATUS "eigenstream: netCDF-C is missing, so NetCDF files are not read")
endif()

set(libraries EIGENSTREAM_NETCDF_LIBRARY="${netcdf_library}")
foreach(library IN ITEMS MATIO LIBZIP NETCDF)
  list(APPEND libraries EIGENSTREAM_HAS_${library}=$<BOOL:${${library}_FOUND}>)
endforeach()
set_source_files_properties(variables.cpp netcdf_library.cpp TARGET_DIRECTORY eigenstream_ooc
  PROPERTIES COMPILE_DEFINITIONS "${libraries}")
