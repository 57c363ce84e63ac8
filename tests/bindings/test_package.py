"""The .deb, unpacked outside the checkout: the program, its manual and completion, and programs built against it."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
from library import BUILD, RANK_ENVIRONMENT, assert_close
from program import DEVICE, MPIRUN, assert_solves, minij

HERE = Path(__file__).parent


def output(*words, env=None):
    done = subprocess.run([str(word) for word in words], env=env, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, f"{words}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def check_program(prefix):
    program = prefix / "bin/eigenstream"
    output(program, "eig", "gallery:minij:100", "-o", "out", "--device", DEVICE)
    assert_solves(minij(100))
    assert re.search(r"(OpenBLAS|MKL) \d.*MPI.*Boost \d", output(program, "--version"))

    page = (prefix / "share/man/man1/eigenstream.1").read_text().replace("\\-", "-")
    assert ".SS batch svd\n" in page and ".SS devices\n" in page and "--device-memory SIZE" in page

    def complete(*words):
        script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _eigenstream "$1" "${@: -1}" "${@: -2:1}"'
        completion = prefix / "share/bash-completion/completions/eigenstream"
        return output("bash", "-c", script + '; echo "${COMPREPLY[*]}"', completion, program, *words).split()

    assert complete("ba") == ["batch"]
    assert complete("batch", "inv") == ["inverse"]
    assert complete("eig", "a.npy", "--device-m") == ["--device-memory"]
    assert complete("sbatch", "--", "batch", "svd", "--device", "") == ["auto", "cuda", "cpu"]
    assert complete("eig", "") == []


def check_examples(prefix):
    examples = prefix / "share/doc/eigenstream/examples"
    output("cmake", "-G", "Ninja", "-S", examples, "-B", "examples", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", "examples", "--parallel", "1")
    values, vectors = np.linalg.eigh(minij(100))
    for language in "c", "cpp", "fortran":
        printed = np.loadtxt(output(f"examples/example_{language}").splitlines())
        assert_close(printed, np.c_[values[:4], np.abs(vectors[0, :4])], 1e-7)


def test_the_deb_serves_the_command_line_and_three_languages(tmp_path):
    output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", "packed", "-D", "CPACK_DEBIAN_COMPRESSION_TYPE=none")
    [package] = Path("packed").glob("eigenstream_*.deb")
    assert "libscalapack" in output("dpkg-deb", "--field", package, "Depends")
    output("dpkg-deb", "--extract", package, "root")
    shutil.rmtree("packed")
    prefix = tmp_path / "root/usr"
    [library] = prefix.rglob("libeigenstream.so")
    assert str(BUILD) not in output("readelf", "--dynamic", library, prefix / "bin/eigenstream")

    # The library offers the header's functions, the drop-in's one entry, and nothing else.
    exported = {line.split()[-1] for line in output("nm", "--dynamic", "--defined-only", library).splitlines()}
    headers = output("cc", "-E", prefix / "include/eigenstream_scalapack.h")
    assert exported - {"eigenstream_private_stand_in"} == set(re.findall(r"\b(eigenstream_\w+)\(", headers))
    # The drop-in offers the same routines under ScaLAPACK's names, and finds the library beside it.
    dropin = library.with_name("libeigenstream_scalapack.so")
    names = {line.split()[-1] for line in output("nm", "--dynamic", "--defined-only", dropin).splitlines()}
    assert names == set(re.findall(r"\beigenstream_(p[sdcz]\w+)\(", headers))
    assert f"=> {library}.1 " in output("ldd", dropin)

    check_program(prefix)
    check_examples(prefix)
    found = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    flags = [
        *output("pkg-config", "--cflags", "--libs", "eigenstream", env=found).split(),
        f"-Wl,-rpath,{library.parent}",
    ]
    output("cc", "-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", HERE / "c_interface.c", *flags, "-o", "checks")
    assert output("./checks") == ""
    output("c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", HERE / "cpp_interface.cpp", *flags, "-o", "checks")
    assert output("./checks") == ""


def test_a_scalapack_program_switches_by_one_name():
    [scalapack] = re.findall(r"=> (\S*scalapack\S*)", output("ldd", BUILD / "lib/libeigenstream.so"))
    output("gfortran", HERE / "switch.f90", BUILD / "lib/libeigenstream.so", scalapack, f"-Wl,-rpath,{BUILD}/lib")
    printed = output(
        *MPIRUN, "-n", "4", "./a.out", env=RANK_ENVIRONMENT | {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    )
    values, vectors, heap_bytes, mappings = map(float, printed.split())
    assert values < 1e-11 and vectors < 1e-11
    assert heap_bytes < 2048 and mappings == 0


def test_scalapack_routines_take_any_grid_and_submatrix():
    script = [sys.executable, "-m", "mpi4py", HERE / "scalapack_ranks.py", BUILD / "lib/libeigenstream.so"]
    output(*MPIRUN, "-n", "5", *script, env=RANK_ENVIRONMENT)
