#!/usr/bin/env bash
# Installs what is missing, builds everything and runs the tests. Arguments go to CMake.
# EIGENSTREAM_TEST_DEVICE=cuda runs them on a GPU; EIGENSTREAM_TEST_DATA names a folder of public matrices.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

install_missing "${build_packages[@]}" "${test_packages[@]}"
install_python_packages -r tests/requirements.txt
configure_for_this_machine -DEIGENSTREAM_TESTS=ON "$@"
jobs=$(parallel_jobs)
cmake --build build --parallel "$jobs"

export EIGENSTREAM=$PWD/build/bin/eigenstream
# Tests run side by side, so their idle threads and ranks must give way. Their ranks are all on this node, and looking
# for networks is most of a rank's start.
export OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm,pt2pt
if [[ ${EIGENSTREAM_TEST_DEVICE:-cpu} == cpu ]]; then
  scripts/cuda_stand_ins.sh "$EIGENSTREAM" build/cuda-stand-ins
  export CUDA_VISIBLE_DEVICES='' LD_LIBRARY_PATH=$PWD/build/cuda-stand-ins${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
fi

ctest --test-dir build --output-on-failure --no-tests=error >build/ctest.log 2>&1 &
ctest=$!
status=0
# One more than the cores, for the tests that wait on a disk or on Slurm.
python -m pytest --numprocesses "$((jobs + 1))" --dist worksteal || status=$?
wait "$ctest" || status=$?
cat build/ctest.log
exit "$status"
