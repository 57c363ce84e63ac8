#!/usr/bin/env bash
# Checks the formatting and runs the linters on every tracked file: scripts/lint.sh [BUILD_FOLDER [PATTERN]].
# Needs a configured build, and the tools that .ci/run installs. PATTERN picks clang-tidy's units by their paths.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/common.sh

build=${1:-build}
pattern=${2:-.}
status=0
# each PATTERN... -- COMMAND...: runs the command on the tracked files that match.
each() {
  local patterns=()
  while [[ $1 != -- ]]; do
    patterns+=("$1")
    shift
  done
  git ls-files -z -- "${patterns[@]}" | xargs -0 --no-run-if-empty "${@:2}" || status=1
}

each '*.c' '*.h' '*.cpp' '*.hpp' '*.cu' '*.cuh' -- clang-format-19 --dry-run --Werror
each '*.sh' .ci/run -- shellcheck --external-sources
each '*.py' -- ruff check
each '*.py' -- ruff format --check
each '*.py' ':!tests/' -- mypy

nvcc=$(sed -n 's/^CUDAToolkit_NVCC_EXECUTABLE:[A-Z]*=//p' "$build/CMakeCache.txt")
sources=('*.c' '*.cpp' '*.cu')
if [[ ! -x $nvcc ]]; then
  echo "The build is without CUDA, so clang-tidy leaves out the cuda/ folders."
  sources+=(':!*/cuda/*' ':!*.cu')
fi
tracked=$(git ls-files -- "${sources[@]}")

# clang-tidy takes the files in the units that they are compiled in. Other projects' units are left out.
units=()
covered=
while read -r unit; do
  files=$({ echo "$unit" && sed -n 's|^#include "\(/.*\)"$|\1|p' "$unit"; } | xargs -d '\n' realpath --relative-to=.)
  grep -qxF "$files" <<<"$tracked" || continue
  units+=("$unit")
  covered+=$files$'\n'
done < <(sed -nE 's/^ *"file": "(.*\.(c|cpp|cxx|cu))",?$/\1/p' "$build/compile_commands.json" | sort -u)
if grep -vxF "$covered" <<<"$tracked"; then
  echo "No target has the files above, so they are not linted. See lint_only in CMakeLists.txt."
  status=1
fi

# clang's CUDA wrapper includes a header that CUDA 13 no longer has. The stand-in also declares two intrinsics
# that clang lacks.
mkdir -p "$build/tidy-include"
printf 'template <class T> __attribute__((device)) %s;\n' 'T __ldcg(const T*)' 'void __stcg(T*, T)' \
  >"$build/tidy-include/texture_fetch_functions.h"

# shellcheck disable=SC2317  # xargs calls it
tidy() {
  local command=(clang-tidy-19 --quiet --extra-arg=-fno-caret-diagnostics "$1") cuda
  if [[ $1 != *.cu ]]; then
    "${command[@]}" -p "$build" --extra-arg=-Wno-unknown-warning-option
    return
  fi
  # clang cannot read nvcc's command lines.
  cuda=$(dirname "$(dirname "$(realpath "$nvcc")")")
  "${command[@]}" -- -x cuda --cuda-host-only --cuda-path="$cuda" -nocudalib -Wno-unknown-cuda-version -std=c++20 \
    -I "$PWD" -DEIGENSTREAM_HAS_CUDA=1 -D__CUDA_ARCH_LIST__=900 -isystem "$cuda/include/cccl" \
    -idirafter "$build/tidy-include"
}
export -f tidy
export build nvcc
# shellcheck disable=SC2016
printf '%s\n' "${units[@]}" | grep -E -- "$pattern" |
  xargs -d '\n' -P "$(parallel_jobs)" -n 1 bash -c 'tidy "$0"' || status=1
exit "$status"
