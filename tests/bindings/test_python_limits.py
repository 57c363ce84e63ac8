"""The library where memory shrinks under it, and on several nodes of a network file system."""

import os
import subprocess
import sys

from library import RANK_ENVIRONMENT
from program import MPIRUN, PROGRAM


def test_a_context_plans_again_when_its_memory_has_gone():
    script = """
import re, resource
import numpy as np
from library import assert_close, es

# The limit is for the solver. Mapping U afterwards takes as much address space as holding it would.
def load_without_limit(*arguments, load=np.load, **keywords):
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    return load(*arguments, **keywords)

np.load = load_without_limit
with es.Context(device="cpu", threads=1) as context:
    es.eigvalsh(np.eye(300), context=context)
    tall = np.random.default_rng(0).standard_normal((3_000_000, 8))
    gram = tall.T @ tall
    # The context's own 256 MiB and a little more: too little for the first plan, which holds U.
    mapped = int(re.search(r"VmSize:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (32 << 20), resource.RLIM_INFINITY))
    s = es.svd(tall, context=context, out="out")[1]
assert_close(s, np.sqrt(np.linalg.eigvalsh(gram))[::-1], 1e-9)
"""
    subprocess.run([sys.executable, "-c", script], env=RANK_ENVIRONMENT, check=True, timeout=300)


def test_nodes_write_results_to_shared_files():
    script = """
import numpy as np
from library import assert_close, assert_eigenpairs, es, gaussian
from mpi4py import MPI
from program import hermitian

a, stack = hermitian(90), gaussian((11, 4, 4))
with es.Context(comm=MPI.COMM_WORLD, threads=1) as context:
    assert_eigenpairs(a, *es.eigh(a, context=context, out="eig", method="direct"), np.linalg.eigvalsh(a))
    u, s, vh = es.svd(a[:50], context=context, out="svd", method="direct")
    assert_close(u * s @ vh, a[:50], 1e-11)
    assert_close(es.batch.inv(stack, context=context, out="batch"), np.linalg.inv(stack), 1e-10)
"""
    nfs = {"LD_PRELOAD": str(PROGRAM.parent / "libnfs_client.so"), "NFS_ROOT": os.getcwd()}
    command = [*MPIRUN, "-n", "2", sys.executable, "-m", "mpi4py", "-c", script]
    subprocess.run(command, env=RANK_ENVIRONMENT | nfs, check=True, timeout=300)
