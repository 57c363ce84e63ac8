"""The svd of fields as they are held: snapshots along an axis, many files, weights and land, against NumPy."""

import json
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import scipy.io
from pausing import PausedRun
from program import DEVICE, MPIRUN, report, run


def svd(*words, out="out", **options):
    return run("svd", *words, "-o", out, "--device", DEVICE, **options)


def sea(times, shape, seed=0):
    """A (time, lat, lon) field with land, which takes in the first and the last cell."""
    random = np.random.default_rng(seed)
    field = 285 + random.standard_normal((times, *shape)) * random.uniform(0.1, 3, shape)
    land = random.random(shape) < 0.3
    land.flat[[0, -1]] = True
    field[:, land] = np.nan
    return field


def assert_modes(field, weights=1, center=None, count=None, out="out"):
    x = field.reshape(len(field), -1).T
    kept = ~np.isnan(x[:, 0])
    mean = {"rows": x.mean(axis=1), "columns": x[kept].mean(axis=0), None: 0}[center]
    centred = x - (mean[:, None] if center == "rows" else mean)
    a = (centred * np.broadcast_to(weights, field.shape[1:]).reshape(-1, 1))[kept]
    exact = np.linalg.svd(a, compute_uv=False)
    u, s, vh = (np.load(Path(out, f"{name}.npy")) for name in ("u", "s", "vh"))
    np.testing.assert_allclose(s, exact[:count], atol=1e-10 * exact[0])
    assert np.isnan(u[~kept]).all()
    np.testing.assert_allclose(a @ vh.T, u[kept] * s, atol=1e-7 * exact[0])
    np.testing.assert_allclose(u[kept].T @ u[kept], np.eye(len(s)), atol=1e-10)
    np.testing.assert_allclose(report(out)["values"]["explained"], (exact**2 / (a**2).sum())[:count], atol=1e-10)
    if center:
        np.testing.assert_allclose(np.load(Path(out, "mean.npy")), mean, rtol=1e-13)


def save_months(name, field, kind):
    """Packed, beside another variable, as a reanalysis has it. Returns what netCDF4 reads."""
    with netCDF4.Dataset(name, "w", format=kind) as file:
        axes = [
            file.createDimension(*axis) for axis in zip(("time", "lat", "lon"), (None, *field.shape[1:]), strict=True)
        ]
        file.createVariable("ice", "f4", axes)[:] = np.zeros(field.shape)
        sst = file.createVariable("sst", "i2", axes, fill_value=-32768, zlib=True)
        sst.scale_factor, sst.add_offset = 0.001, 285.0
        sst[:] = np.ma.array(np.nan_to_num(field, nan=285), mask=np.isnan(field))
        return sst[:].filled(np.nan)


def test_weighted_modes_of_a_sea_in_many_files():
    parts = zip(np.split(sea(20, (9, 14)), [5, 6]), ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF4"], strict=True)
    field = np.concatenate([save_months(f"part{k}.nc", *part) for k, part in enumerate(parts)])
    weights = np.sqrt(np.cos(np.radians(np.linspace(-60, 60, 9))))[:, None]
    np.save("weights.npy", weights)
    words = ["part0.nc", "part1.nc", "part2.nc", "--snapshot-axis", "0", "--center", "rows", "--weights", "weights.npy"]
    assert "/sst" in svd(*words, code=2).stderr
    summary = svd(*words, "--variable", "sst", "--verify", "full").stdout
    assert_modes(field, weights, "rows")
    share = f"{report()['values']['explained'][0]:.1%}"
    assert share in summary
    assert share in Path("out/report.html").read_text()
    assert report()["input"]["missing_rows"] == np.isnan(field[0]).sum()

    run("verify", "out")
    Path("weights.npy").rename("moved.npy")
    run("verify", "out", "--weights", "moved.npy")
    np.save("other.npy", weights[::-1] ** 2)
    run("verify", "out", "--weights", "other.npy", code=3)


@pytest.mark.parametrize("seed", range(12))
def test_snapshots_along_any_axis_of_any_storage(seed):
    random = np.random.default_rng(seed)
    field = sea(5, tuple(random.integers(3, 6, 2 + seed % 2)), seed)
    axis = seed % 3 if seed < 9 else -1
    stored = np.ascontiguousarray(np.moveaxis(field, 0, axis))
    name = ["c.npy", "f.npy", "a.h5", "a.mat"][seed % 4]
    np.save("c.npy", stored)
    np.save("f.npy", np.asfortranarray(stored))
    scipy.io.savemat("a.mat", {"a": stored})
    with h5py.File("a.h5", "w") as file:
        file.create_dataset("a", data=stored, chunks=(2,) * stored.ndim, compression="gzip")
    weights = random.uniform(0.5, 2, field.shape[1:]) + 0 * field[0]
    np.save("w.npy", weights.ravel() if seed % 3 == 0 else np.asfortranarray(weights))
    center = [None, "rows", "columns"][seed // 4]
    svd(name, "--snapshot-axis", axis, "--weights", "w.npy", *(["--center", center] if center else []))
    assert_modes(field, weights, center)


@pytest.mark.parametrize(
    ("times", "shape", "words", "ranks"),
    [
        (12, (60, 70), ["--method", "direct", "--device-memory", "1MiB"], 3),
        (150, (20, 20), ["--method", "direct", "--gpus", "0,0"], 1),
        (11, (3, 4), ["--method", "direct"], 1),
        (80, (20, 20), ["--method", "iterative", "--largest", "3", "--tolerance", "1e-10"], 1),
    ],
)
def test_land_is_left_out_by_every_method(times, shape, words, ranks):
    if DEVICE != "cpu":
        words = [word for word in words if "iB" not in word and "memory" not in word]
    field = sea(times, shape)
    np.save("a.npy", field.reshape(times, -1).T)
    svd("a.npy", "--center", "rows", *words, launcher=[*MPIRUN, "-n", ranks] if ranks > 1 else [])
    assert_modes(field, center="rows", count=3 if "--largest" in words else None)


def test_a_sea_is_stopped_and_resumed():
    field = sea(150, (20, 20))
    np.save("a.npy", field)
    words = ["a.npy", "--snapshot-axis", "0", "--method", "direct"]
    with PausedRun(["svd", *words, "-o", "out", "--device", DEVICE], "dense_to_band") as paused:
        assert paused.finish(15) == 75
    svd(*words)
    assert report()["resumed"]
    assert_modes(field)


def test_a_job_file_has_the_same_options():
    field = sea(6, (4, 5))
    Path("work").mkdir()
    np.savez("work/a.npz", sst=field, area=np.arange(20.0).reshape(4, 5))
    lines = ["[modes]", "command = svd", "input = a.npz", "output = out", "variable = sst", "snapshot-axis = 0"]
    Path("work/jobs.ini").write_text("\n".join([*lines, "weights = a.npz:area", f"device = {DEVICE}", ""]))
    run("run", "work/jobs.ini")
    assert_modes(field, np.arange(20.0).reshape(4, 5), out="work/out")


def test_what_does_not_fit_is_refused():
    field = sea(6, (4, 5))
    wet = np.flatnonzero(~np.isnan(field[0]))[3]

    def refusal(array, *words):
        np.save("a.npy", array)
        return svd("a.npy", "--snapshot-axis", "0", "--force", *words, code=2).stderr

    for time, cell, value, place in (4, wet, np.nan, 4), (0, wet, np.nan, 0), (2, 19, 1, 0), (3, wet, np.inf, 3):
        spoilt = field.copy()
        spoilt[time].flat[cell] = value
        assert f"row {cell}, column {place}" in refusal(spoilt)
    assert "all of that column" in refusal(field * np.nan)
    for weights, saying in (np.ones((5, 4)), "(4, 5)"), (np.ones(4), "(4, 5)"), (np.full(20, np.nan), "weight of row"):
        np.save("w.npy", weights)
        assert saying in refusal(field, "--weights", "w.npy")
    np.save("turned.npy", field.transpose(0, 2, 1))
    assert "same grid" in refusal(field, "turned.npy")
    assert "--variable" in refusal(field, "--variable", "sst")
    assert "exclude" in refusal(field, "--flatten")
    assert "no axis 3" in svd("a.npy", "--snapshot-axis", "3", code=2).stderr
    assert "--snapshot-axis" in svd("a.npy", code=2).stderr
    assert json.loads(svd("a.npy", "--snapshot-axis", "0", "--dry-run", "--json").stdout)["input"]["rows"] == 20
