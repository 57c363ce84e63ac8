"""Which environments start MPI, and that ranks which MPI cannot join never work alone."""

import os

import pytest
from program import MPICH, MPIRUN, assert_solves, eig, hermitian, report

STEP = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS"


def started_with(variables, code=0):
    """No launcher is there to answer MPI_Init, so MPI sees one rank."""
    env = dict(word.split("=") for word in variables.split()) | {"OMPI_MCA_ess_singleton_isolated": "1"}
    return eig("gallery:goe:10", env=env, code=code)


@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ("PMI_SIZE=4", "4"),
        ("PALS_RANKID=0 PALS_LOCAL_SIZE=4", "at least 4"),
        (f"PALS_RANKID=0 PALS_APID=7.0 {STEP}=3", "3"),
        (f"PALS_RANKID=1 PALS_APID=other {STEP}=1", "at least 2"),
        ("ALPS_APP_PE=5", "at least 2"),
        ("PMIX_RANK=1", "at least 2"),
        (f"PMIX_RANK=1 PMIX_NAMESPACE=prterun-node-5@1 PMI_RANK=0 PMI_SIZE=1 {STEP}=1", "at least 2"),
    ],
)
def test_ranks_that_mpi_does_not_join_are_refused(variables, count):
    assert f"started {count} ranks, but MPI sees this one alone" in started_with(variables, code=2).stderr
    assert not os.listdir()


@pytest.mark.skipif(MPICH, reason="needs a setting that makes MPI_Init fail")
@pytest.mark.parametrize(
    "variables",
    [
        f"SLURM_PROCID=2 {STEP}=4",
        f"PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.7.0 {STEP}=1",
        f"PALS_RANKID=0 PALS_APID=7.0 {STEP}=1",
        "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0",
        "OMPI_MCA_ess=singleton PMIX_RANK=0",
        "EIGENSTREAM_MPI=0 PALS_RANKID=3 PMI_SIZE=4",
    ],
)
def test_a_run_alone_does_not_start_mpi(variables):
    started_with(f"{variables} OMPI_MCA_pml=missing")
    assert report()["ranks"] == 1


def test_the_only_rank_of_a_launcher_that_gives_no_count():
    started_with("ALPS_APP_PE=0")
    assert report()["ranks"] == 1


def test_a_setting_that_is_neither():
    assert "EIGENSTREAM_MPI" in started_with("EIGENSTREAM_MPI=yes", code=2).stderr


def test_a_launcher_that_gives_no_count():
    """Open MPI's mpirun is a PMIx launcher, and Hydra gives no count with -pmi-port."""
    hidden = ["-pmi-port"] if MPICH else ["env", "-u", "OMPI_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS=1"]
    launcher = [*MPIRUN, *hidden, "-n", 2] if MPICH else [*MPIRUN, "-n", 2, *hidden]
    eig(hermitian(40), launcher=launcher)
    assert_solves(hermitian(40))
    assert report()["ranks"] == 2


@pytest.mark.skipif(MPICH, reason="needs a setting that makes MPI_Init fail")
def test_mpi_starts_on_request():
    assert "MPI_INIT" in started_with("EIGENSTREAM_MPI=1 OMPI_MCA_pml=missing", code=1).stderr.upper()
