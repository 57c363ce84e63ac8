"""Programs that know nothing of eigenstream, with libeigenstream_scalapack.so preloaded or linked first."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from library import BUILD, RANK_ENVIRONMENT
from program import MPIRUN
from testers import FOLDER, run_tester

DROPIN = BUILD / "lib/libeigenstream_scalapack.so"

# Every kind of subset, and then zero and clustered matrices, and those near overflow and underflow.
EIGENPROBLEMS = """

'A short set'
' '
'unused'
6
2
'{switch}'
' '
'Subsets'
1
9
1
'U'
1
1
2
2
1
10
'Y'
50.0
-1
' '
'Kinds of matrix'
2
1 12
1
'L'
1
2
1
4
4
1 9 14 15
'N'
50.0
-1
' '
'End of tests'
-1
"""
SVD = """'A short set'
6
2
' '
'Tall'
20.0
1
24
8
1
2
1
4
' '
'End of tests'
-1
"""


@pytest.mark.skipif(not FOLDER.is_dir(), reason="needs Debian's scalapack-mpi-test")
@pytest.mark.parametrize("tester", ["xdsep", "xcsep", "xzgsep", "xssyevr", "xdsvd"])
def test_scalapacks_own_testers_pass(tester):
    text = SVD if tester.endswith("svd") else EIGENPROBLEMS.format(switch="Y" if tester.endswith("evr") else "N")
    verdict = run_tester(DROPIN, tester, ranks=2, text=text)
    assert verdict.good(), (verdict.output, verdict.complaints)


def test_the_drop_in_does_what_callers_of_scalapack_rely_on():
    command = [*MPIRUN, "-n", "4", sys.executable, "-m", "mpi4py", Path(__file__).with_name("dropin_ranks.py"), DROPIN]
    done = subprocess.run(command, env=RANK_ENVIRONMENT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr


def test_a_fortran_program_that_traps_exceptions_links_it_first():
    source = Path(__file__).with_name("unchanged.f90")
    [scalapack] = re.findall(r"=> (\S*libscalapack\S*)", subprocess.check_output(["ldd", DROPIN], text=True))
    flags = ["-ffpe-trap=invalid,zero,overflow", f"-L{DROPIN.parent}", f"-Wl,-rpath,{DROPIN.parent}"]
    subprocess.run(["gfortran", source, *flags, "-leigenstream_scalapack", scalapack], check=True)
    settings = RANK_ENVIRONMENT | {"EIGENSTREAM_FORWARD_BELOW": "0", "EIGENSTREAM_VERBOSE": "1"}
    done = subprocess.run([*MPIRUN, "-n", "2", "./a.out"], env=settings, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0 and "pdsyev, n = 40: solved in" in done.stderr, done.stderr
    assert float(done.stdout) < 1e-13
