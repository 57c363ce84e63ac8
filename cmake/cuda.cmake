# Finds the CUDA toolkit and sets EIGENSTREAM_HAS_CUDA. Without a toolkit the build is for the CPU alone.
set(EIGENSTREAM_HAS_CUDA OFF)
if(EIGENSTREAM_CUDA)
  find_package(CUDAToolkit 12.0 QUIET)
endif()
if(NOT CUDAToolkit_FOUND)
  message(STATUS "eigenstream: building for the CPU only (no CUDA toolkit 12.0 or later, or EIGENSTREAM_CUDA is off)")
  return()
endif()

# One binary per major architecture runs on all of that generation's cards, and the newest one's PTX covers later
# ones. CMake's own "all-major" names targets that newer toolkits reject, so the list comes from nvcc.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} --list-gpu-code OUTPUT_VARIABLE listing
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[0-9]+" supported "${listing}")
  list(SORT supported COMPARE NATURAL)
  set(architectures "")
  set(last_major 5)  # whose cards have no cooperative launch
  foreach(code IN LISTS supported)
    math(EXPR major "${code} / 10")
    if(major GREATER last_major)
      list(APPEND architectures ${code}-real)
      set(last_major ${major})
      set(newest ${code})
    endif()
  endforeach()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} ${newest}-virtual CACHE STRING "GPU architectures")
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
