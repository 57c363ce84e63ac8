#!/usr/bin/env bash
# Installs what is missing, builds the program, and solves a 122 MiB matrix within 32 MiB of device memory.
# Arguments go to CMake, as in: scripts/quickstart.sh -DEIGENSTREAM_CUDA=OFF
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

install_missing "${build_packages[@]}"
configure_for_this_machine "$@"
cmake --build build --parallel "$(parallel_jobs)" --target eigenstream

rm -rf build/example
(
  set -x
  build/bin/eigenstream eig gallery:goe:4000 -o build/example --device-memory 32MiB
)
