"""svd of fields in Python: masked arrays, netCDF4's variables and lists of files, against NumPy."""

import netCDF4
import numpy as np
import pytest
from library import es


@pytest.fixture
def field():
    random = np.random.default_rng(0)
    land = np.broadcast_to(random.random((5, 6)) < 0.3, (8, 5, 6))
    return np.ma.array(random.integers(-99, 99, land.shape) / 4, mask=land)


def assert_modes(result, field, weights=1):
    x = field.filled(np.nan).reshape(len(field), -1).T
    kept = ~np.isnan(x[:, 0])
    a = (x - x.mean(axis=1, keepdims=True)) * np.broadcast_to(weights, field.shape[1:]).reshape(-1, 1)
    u, s, vh = result
    np.testing.assert_allclose(s, np.linalg.svd(a[kept], compute_uv=False), atol=1e-11)
    np.testing.assert_allclose(u * s @ vh, a, atol=1e-11)
    np.testing.assert_allclose(result.mean, x.mean(axis=1), atol=1e-13)
    np.testing.assert_allclose(result.explained, s**2 / (a[kept] ** 2).sum(), atol=1e-13)


def save(name, field):
    with netCDF4.Dataset(name, "w") as file:
        axes = [file.createDimension(f"d{axis}", length) for axis, length in enumerate(field.shape)]
        file.createVariable("ice", "f4", axes)[:] = 0
        sst = file.createVariable("sst", "i2", axes, fill_value=-999)
        sst.scale_factor = 0.25
        sst[:] = field
    return name


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_masked_arrays_of_any_dimensions(field, axis):
    weights = np.linspace(1, 2, 5)[:, None]
    assert_modes(
        es.svd(np.moveaxis(field, 0, axis), snapshot_axis=axis, center="rows", weights=weights), field, weights
    )
    deep = field.reshape(8, 5, 2, 3)
    weights = np.arange(1.0, 7).reshape(2, 3)
    assert_modes(es.svd(np.moveaxis(deep, 0, axis), snapshot_axis=axis, center="rows", weights=weights), deep, weights)
    assert_modes(es.svd(list(field), snapshot_axis=0, center="rows"), field)


def test_netcdf_variables_and_lists_of_files(field):
    names = [save("a.nc", field[:3]), save("b.nc", field[3:])]
    np.save("w.npy", np.arange(30.0))
    result = es.svd(names, variable="sst", snapshot_axis=0, center="rows", weights="w.npy", out="out", verify="full")
    assert_modes(result, field, np.arange(30.0).reshape(5, 6))
    np.testing.assert_array_equal(np.load("out/mean.npy"), result.mean)
    with netCDF4.Dataset("b.nc") as file:
        assert_modes(es.svd(file["sst"], snapshot_axis=0, center="rows"), field[3:])
    with netCDF4.Dataset(save("square.nc", field[0, :, :5])) as file, pytest.raises(es.UsageError, match="masked"):
        es.eigh(file["sst"])


def test_one_side_alone(field):
    a = field.data.reshape(8, -1)
    u, s, vh = whole = es.svd(a)
    assert whole.mean is None
    left, right = es.svd(a, vectors="left"), es.svd(a, vectors="right")
    assert left[2] is None
    assert right[0] is None
    np.testing.assert_allclose(left[0], u, atol=1e-12)
    np.testing.assert_allclose(np.abs(right[2]), np.abs(vh), atol=1e-12)
    np.testing.assert_allclose(es.svd(a - a.mean(axis=0))[1], es.svd(a, compute_uv=False, center="columns"), atol=1e-11)


def test_refusals(field):
    gappy = field.copy()
    gappy[3] = np.ma.masked
    for saying, a, keywords in [
        ("NaN", gappy, {"snapshot_axis": 0}),
        ("shape", field, {"snapshot_axis": 0, "weights": np.ones((6, 5))}),
        ("axis", field, {"snapshot_axis": 3}),
        ("vectors", field[0].data, {"vectors": "up"}),
        ("variable", field[0].data, {"variable": "sst"}),
        ("path", ["a.nc", field], {}),
    ]:
        with pytest.raises(es.UsageError, match=saying):
            es.svd(a, **keywords)
