"""A call loses no input and no good result, and solves no blend of different problems."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from library import RANK_ENVIRONMENT, assert_close, definite, es, gaussian
from program import MPIRUN, eig, hermitian, listing, snapshot

A = hermitian(20)


@pytest.mark.parametrize("given", [str, lambda name: np.load(name, mmap_mode="r").T], ids=["name", "memory map"])
@pytest.mark.parametrize("solve", [es.eigh, es.eigvalsh])
def test_a_result_never_takes_the_place_of_an_input(solve, given):
    es.eigh(A, out="q")
    before = snapshot()
    with pytest.raises(es.UsageError, match="overwrite the input"):
        solve(given("q/vectors.npy"), lower=True, out="q")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("name", "array", "call"),
    [
        ("values.npy", A, es.eigh),
        ("u.npy", A, es.svd),
        ("inverse.npy", A[None], es.batch.inv),
        ("x.npy", A[0], lambda name, out: es.cg(definite(20), name, out=out)),
    ],
)
def test_the_library_itself_protects_an_input_under_a_partial_name(name, array, call):
    os.mkdir("q")
    np.save("a.npy", array)
    os.link("a.npy", f"q/{name}.partial")
    before = snapshot()
    with pytest.raises(es.UsageError, match="overwrite the input"):
        call("a.npy", out="q")
    assert snapshot() == before


def test_no_vectors_stay_beside_new_values():
    es.eigh(A, out="q")
    es.svd(A, out="q")
    assert_close(es.eigvalsh(2 * A, out="q"), np.linalg.eigvalsh(2 * A), 1e-12)
    assert listing("q") == ["s.npy", "u.npy", "values.npy", "vh.npy"]
    es.svd(2 * A, compute_uv=False, out="q")
    assert listing("q") == ["s.npy", "values.npy"]


def test_a_result_of_the_program_is_replaced_whole():
    eig(A, "--output-format", "text")
    Path("out/notes.txt").write_text("mine")
    es.eigh(2 * A, out="out")
    assert listing() == ["notes.txt", "values.npy", "vectors.npy"]


def test_a_failure_leaves_the_earlier_result():
    es.eigh(A, out="q")
    es.cg(definite(20), A[0], out="q")
    before = snapshot()
    with pytest.raises(es.UsageError):
        es.eigvalsh(A * np.nan, out="q")
    with pytest.warns(RuntimeWarning):
        x, info = es.cg(definite(20), A[1], maxiter=1, out="q")
    assert info == 1 and np.array_equal(x, np.load("q/x.rejected.npy"))
    assert before.items() <= snapshot().items()


def test_a_file_that_changes_during_a_call_is_an_error():
    np.save("a.npy", A)

    def rewrite(stage, fraction):
        with open("a.npy", "ab") as file:
            file.write(b"more")

    with pytest.raises(es.UsageError, match="changed while"):
        es.eigh("a.npy", method="direct", progress=rewrite, out="q")
    assert listing("q") == []


def test_a_tensor_that_needs_gradients_is_refused():
    stack = gaussian((2, 3, 3))
    with pytest.raises(es.UsageError, match="gradients"):
        es.batch.inv(SimpleNamespace(__dlpack__=stack.__dlpack__, requires_grad=True))


def test_messages_hold_no_control_characters():
    with pytest.raises(es.UsageError, match=r"a\\u001b\[2J"):
        es.eigh("a\x1b[2J.npy")


def test_ranks_with_different_calls_are_refused():
    script = """
import numpy as np, pytest
from library import assert_close, definite, es, gaussian
from mpi4py import MPI
from program import hermitian

rank = MPI.COMM_WORLD.rank
a, stack = hermitian(300), gaussian((2000, 3, 3))
nudged, other_stack = a.copy(), stack.copy()
nudged[299, 290] += rank * 1e-9
other_stack[1500, 1, 2] += rank * 1e-9
np.save(f"{rank}.npy", a + rank * np.eye(300))
with es.Context(comm=MPI.COMM_WORLD, threads=1) as context:
    for message, call, arguments, keywords in [
        ("a has different entries", es.eigh, [nudged], {}),
        ("a has different entries", es.svd, [nudged.astype(complex) * 1j], {}),
        ("a has different entries", es.batch.inv, [other_stack], {}),
        ("b has different entries", es.cg, [definite(9), np.roll(np.arange(9.0), rank)], {}),
        ("different contents", es.eigh, [f"{rank}.npy"], {}),
        ("shape", es.eigh, [a[rank:, rank:]], {}),
        ("the 1 largest on rank 0", es.eigh, [a], {"largest": 1 + rank}),
        ("the option verify", es.eigh, [a], {"verify": ["probe", "full"][rank]}),
        ("values is", es.eigh, [a], {"out": f"out{rank}"}),
        ("the job is", [es.eigh, es.svd][rank], [a], {}),
    ]:
        with pytest.raises(es.UsageError, match=message):
            call(*arguments, context=context, **keywords)
    # Rounding, the order in memory and the triangle that is not read may differ.
    mine = np.tril(a) * (1 + rank * 4e-16) + rank * np.triu(a, 1)
    assert_close(es.eigvalsh(np.array(mine, order="CF"[rank]), context=context), np.linalg.eigvalsh(a), 1e-11)
"""
    command = [*MPIRUN, "-n", "2", sys.executable, "-m", "mpi4py", "-c", script]
    subprocess.run(command, env=RANK_ENVIRONMENT, check=True, timeout=300)
