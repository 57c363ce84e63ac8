find_package(ZLIB REQUIRED)
find_package(HDF5 1.10.7 COMPONENTS C)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h REQUIRED)

target_sources(eigenstream_ooc PRIVATE
  array.cpp bytes.cpp cells.cpp columns.cpp dense.cpp dialect.cpp element.cpp export.cpp file.cpp flatten.cpp
  fortran.cpp gallery.cpp genetics.cpp lines.cpp matrix_market.cpp npy.cpp number.cpp open.cpp print.cpp quantities.cpp
  random.cpp raw.cpp scattered.cpp shape.cpp slabs.cpp source.cpp survey.cpp text.cpp transpose.cpp words.cpp
  write.cpp
  margins.cpp notations.cpp octave.cpp triplets.cpp
  agreement.cpp input_files.cpp input_watch.cpp printable.cpp publish.cpp)
target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${FAST_FLOAT_INCLUDE_DIR})
target_link_libraries(eigenstream_ooc PRIVATE ZLIB::ZLIB)
# Position-independent code could otherwise not inline the parsers' small functions.
set_source_files_properties(cells.cpp number.cpp TARGET_DIRECTORY eigenstream_ooc
  PROPERTIES COMPILE_OPTIONS -fno-semantic-interposition)

if(HDF5_FOUND)
  target_sources(eigenstream_ooc PRIVATE hdf5_array.cpp hdf5_dataset.cpp hdf5_library.cpp hdf5_read.cpp hdf5_write.cpp)
  target_sources(eigenstream_ooc PRIVATE hdf5_files.cpp)
  target_include_directories(eigenstream_ooc SYSTEM PRIVATE ${HDF5_C_INCLUDE_DIRS})
  target_link_libraries(eigenstream_ooc PRIVATE ${HDF5_C_LIBRARIES})
else()
  message(STATUS "eigenstream: HDF5 is missing, so HDF5 and MAT 7.3 files are not read or written")
  target_sources(eigenstream_ooc PRIVATE hdf5_absent.cpp)
endif()

include(scientific.cmake)

# The generator must vectorize, and must round alike with and without fused multiply-add.
set_source_files_properties(random.cpp TARGET_DIRECTORY eigenstream_ooc
  PROPERTIES COMPILE_OPTIONS "-O3;-fno-math-errno;-ffp-contract=off")
