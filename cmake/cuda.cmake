# Finds the CUDA toolkit and sets EIGENSTREAM_HAS_CUDA. Without a toolkit the build is for the CPU alone.
set(EIGENSTREAM_HAS_CUDA OFF)
if(EIGENSTREAM_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  message(STATUS "eigenstream: building for the CPU only (no CUDA toolkit 12.0 or later, or EIGENSTREAM_CUDA is off)")
  return()
endif()

# One binary per major architecture runs on all of that generation's cards, and the newest one's PTX covers later ones.
function(eigenstream_every_architecture result supported)
  set(architectures "")
  set(last_major 0)
  foreach(code IN LISTS supported)
    math(EXPR major "${code} / 10")
    if(major GREATER last_major)
      list(APPEND architectures ${code}-real)
      set(last_major ${major})
      set(newest ${code})
    endif()
  endforeach()
  set(${result} ${architectures} ${newest}-virtual PARENT_SCOPE)
endfunction()

# The driver can compile the oldest architecture's PTX for any card. That delays a card's first run, and leaves out its
# newer instructions, so the cards of this machine get binaries of their own.
function(eigenstream_few_architectures result supported)
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader OUTPUT_VARIABLE listing ERROR_QUIET)
  list(GET supported 0 oldest)
  set(architectures ${oldest}-virtual)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" present "${listing}")
  string(REPLACE "." "" present "${present}")
  foreach(code IN LISTS supported)
    if(code IN_LIST present)
      list(APPEND architectures ${code}-real)
    endif()
  endforeach()
  set(${result} ${architectures} PARENT_SCOPE)
endfunction()

# CMake's own "all-major" names targets that newer toolkits reject, so the list comes from nvcc. The choice is not
# cached, so that it follows EIGENSTREAM_ALL_CARDS.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" supported "${listing}")
  list(FILTER supported EXCLUDE REGEX "^5[0-9]$")  # those cards have no cooperative launch
  list(SORT supported COMPARE NATURAL)
  if(EIGENSTREAM_ALL_CARDS)
    eigenstream_every_architecture(CMAKE_CUDA_ARCHITECTURES "${supported}")
  else()
    eigenstream_few_architectures(CMAKE_CUDA_ARCHITECTURES "${supported}")
  endif()
endif()

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
# CMake 3.25 knows no C++20 flag for nvcc, so its C++17 flag is replaced with one.
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)
set(CMAKE_CUDA17_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA17_EXTENSION_COMPILE_OPTION -std=c++20)
set(EIGENSTREAM_HAS_CUDA ON)
message(STATUS "eigenstream: CUDA ${CUDAToolkit_VERSION} for ${CMAKE_CUDA_ARCHITECTURES}")
