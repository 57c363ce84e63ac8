#!/usr/bin/env bash
# Runs Debian's unmodified CP2K (packages cp2k and cp2k-data) on water, with and without the drop-in, and compares the
# energies. Usage: cp2k.sh build/lib/libeigenstream_scalapack.so [RANKS]
set -euo pipefail
dropin=$(realpath "$1")
ranks=${2:-2}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The first argument is a section for k-points, which make the matrices complex and give each pool of ranks a grid.
write_input() {
  cat >water.inp <<INPUT
&GLOBAL
  PROJECT water
  RUN_TYPE ENERGY
  PRINT_LEVEL LOW
  PREFERRED_DIAG_LIBRARY SCALAPACK
&END
&FORCE_EVAL
  &DFT
    BASIS_SET_FILE_NAME GTH_BASIS_SETS
    POTENTIAL_FILE_NAME GTH_POTENTIALS
    &MGRID
      CUTOFF 100
    &END
    &SCF
      SCF_GUESS ATOMIC
      EPS_SCF 1e-8
    &END
    &XC
      &XC_FUNCTIONAL PADE
      &END
    &END
    $1
  &END
  &SUBSYS
    &CELL
      ABC 5 5 5
    &END
    &COORD
      O 0 0 -0.065587
      H 0 -0.757136 0.520545
      H 0 0.757136 0.520545
    &END
    &KIND H
      BASIS_SET DZVP-GTH
      POTENTIAL GTH-PADE-q1
    &END
    &KIND O
      BASIS_SET DZVP-GTH
      POTENTIAL GTH-PADE-q6
    &END
  &END
&END
INPUT
}

# Arguments are settings of the environment.
energy() {
  mpirun --allow-run-as-root --oversubscribe -n "$ranks" env OMP_NUM_THREADS=1 "$@" cp2k.psmp -i water.inp >out 2>err ||
    { cat out err >&2 && exit 1; }
  grep -q 'SCF run converged' out || { cat out >&2 && exit 1; }
  awk '/ENERGY\| Total/ { print $NF }' out
}

compare() {
  write_input "$2"
  local plain ours calls
  plain=$(energy)
  ours=$(energy LD_PRELOAD="$dropin" EIGENSTREAM_FORWARD_BELOW=0 EIGENSTREAM_VERBOSE=1)
  calls=$(grep -c ': solved in ' err || true)
  echo "$1: ScaLAPACK $plain, eigenstream $ours, in $calls calls of $(grep -o 'p[dz][a-z]*ev[a-z]*' err | sort -u | xargs)"
  awk -v a="$plain" -v b="$ours" -v calls="$calls" 'BEGIN { exit !(calls > 0 && a < 0 && (a - b) ^ 2 < 1e-20) }'
}

compare "The gamma point" ""
compare "k-points" $'&KPOINTS\nSCHEME MONKHORST-PACK 3 1 1\nPARALLEL_GROUP_SIZE -1\n&END'
