# Everything that the build needs, for a machine without root. docs/installing.md has the commands.
name: eigenstream
channels:
  - conda-forge
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.22
  - ninja
  - pkg-config
  - fast_float
  - fmt
  - libboost-devel
  - nlohmann_json
  - openblas=*=*openmp*
  - openmpi
  - scalapack
  - xxhash
  - zlib
  # Optional: the scientific formats, same-pattern sparse systems, and the Python package.
  - hdf5
  - libmatio
  - libnetcdf
  - libzip
  - suitesparse
  - python>=3.10
  - numpy
  - pip
  - scikit-build-core
