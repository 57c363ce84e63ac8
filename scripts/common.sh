# shellcheck shell=bash disable=SC2034
# Installing and building on Debian. Sourced by the other scripts, from the project's root.

build_packages=(
  g++ cmake ninja-build pkg-config libfmt-dev nlohmann-json3-dev libboost-program-options-dev
  libopenblas-openmp-dev liblapacke-dev libopenmpi-dev openmpi-bin libscalapack-openmpi-dev
  libxxhash-dev libfast-float-dev zlib1g-dev libhdf5-dev libnetcdf-dev libmatio-dev libzip-dev libsuitesparse-dev
)
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev gfortran file dpkg-dev python3-dev python3-venv
  scalapack-mpi-test plink2 gemma gemma-doc)

# Needs root, or sudo, only when a package is missing.
install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "This script needs apt-get, and is tested on Debian 12. Elsewhere, see docs/installing.md." >&2
    return 1
  fi
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}"
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  "${apt[@]}" update
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}"
}

# Into build/venv, which then comes first on the PATH. Arguments go to pip.
install_python_packages() {
  [[ -x build/venv/bin/pip ]] || python3 -m venv --system-site-packages build/venv
  PATH=$PWD/build/venv/bin:$PATH
  pip install --quiet --disable-pip-version-check "$@"
}

# Arguments go to CMake. A build folder that exists keeps its generator.
configure() { CMAKE_GENERATOR=Ninja cmake -S . -B build "$@"; }

# Most of a full build goes into kernels for cards that are not there. The setting lasts only as long as the script, so
# that a later build or package in the same folder is complete.
configure_for_this_machine() {
  configure -DEIGENSTREAM_ALL_CARDS=OFF "$@"
  trap 'configure -DEIGENSTREAM_ALL_CARDS=ON >/dev/null' EXIT
}

# One job for each core that has 1.5 GiB, the most that a compiler or a test takes, within a container's limit.
parallel_jobs() {
  local bytes file limit cores jobs
  bytes=$(($(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo) * 1024))
  for file in /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes; do
    limit=$(cat "$file" 2>/dev/null) || continue
    if [[ $limit != max ]] && ((limit < bytes)); then bytes=$limit; fi
  done
  cores=$(env -u OMP_NUM_THREADS nproc)
  jobs=$((bytes / (1536 * 1024 * 1024)))
  echo $((jobs < 1 ? 1 : jobs > cores ? cores : jobs))
}
