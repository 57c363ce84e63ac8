#!/usr/bin/env bash
# Installs the last commit into fresh environments, from a wheel and from git, and solves a matrix with each.
# Each compiles the project again, so CI leaves this out. Settings go in CMAKE_ARGS: -DEIGENSTREAM_CUDA=OFF is quicker.
set -euo pipefail
project=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

check() {
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet "$2"
  "$1/bin/eigenstream" eig gallery:minij:200 -o "$1/result"
  "$1/bin/python" -I - "$1/result/values.npy" <<'PYTHON'
import ctypes
import sys
from importlib import metadata, resources

import eigenstream
import numpy as np

a = np.minimum.outer(np.arange(1.0, 201), np.arange(1.0, 201))
values, vectors = eigenstream.eigh(a)
for found in values, np.load(sys.argv[1]):
    np.testing.assert_allclose(found, np.linalg.eigvalsh(a), atol=1e-9)
np.testing.assert_allclose(a @ vectors, vectors * values, atol=1e-9)
assert metadata.version("eigenstream") == eigenstream.__version__
assert all((resources.files("eigenstream") / name).is_file() for name in ("py.typed", "_native.pyi", "_native.abi3.so"))
assert ctypes.CDLL(str(resources.files("eigenstream") / "libeigenstream_scalapack.so")).pdsyevd_
PYTHON
  echo "$1 works."
}

git clone --quiet "$project" source
python3 -m pip wheel --quiet --no-deps --wheel-dir wheels ./source
check from-wheel wheels/eigenstream-*.whl
check from-git "git+file://$work/source"
