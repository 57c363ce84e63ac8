#!/usr/bin/env bash
# Runs the rank tests under MPICH, in the folder that scripts/test.sh has built or in the one that is given.
# The engine and the solvers are not compiled again. At the end the folder goes back to its own MPI.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

folder=$(realpath "${1:-build}")
PATH=$PWD/build/venv/bin:$PATH
# Debian ranks MPICH below Open MPI, so mpirun and mpicxx stay as they are.
install_missing mpich libmpich-dev libscalapack-mpich-dev

build() { cmake --build "$folder" --parallel "$(parallel_jobs)" --target eigenstream ranks_test faulty_gemm yielding; }
restore() {
  mv "$folder/CMakeCache.own" "$folder/CMakeCache.txt"
  cmake "$folder" >/dev/null
  build >/dev/null
}
# A copy that is there already is from a run that was killed.
[[ -e $folder/CMakeCache.own ]] || cp "$folder/CMakeCache.txt" "$folder/CMakeCache.own"
trap restore EXIT
cmake -U 'MPI*' -U 'EIGENSTREAM_SCALAPACK*' -U EIGENSTREAM_OPEN_MPI \
  -DMPI_CXX_COMPILER=mpicxx.mpich -DMPIEXEC_EXECUTABLE="$(command -v mpiexec.mpich)" "$folder"
build

export EIGENSTREAM=$folder/bin/eigenstream EIGENSTREAM_TEST_MPI=mpich OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1
export LD_PRELOAD=$folder/bin/libyielding.so
ctest --test-dir "$folder" --output-on-failure --no-tests=error --tests-regex ranks_test_on
python -m pytest tests/mpi tests/jobs/solve/test_ranks.py
