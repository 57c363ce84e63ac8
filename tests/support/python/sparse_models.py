"""Sparse matrices and pairs from physics, some with their eigenvalues in closed form."""

import itertools

import numpy as np
import scipy.sparse


def string(nodes, free=False):
    """Linear elements of unit length: stiffness, mass and the eigenvalues. `nodes` counts those that move."""
    k = scipy.sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (nodes, nodes)).tolil()
    m = scipy.sparse.diags([1.0, 4.0, 1.0], [-1, 0, 1], (nodes, nodes)).tolil()
    if free:
        k[0, 0] = k[-1, -1] = 1
        m[0, 0] = m[-1, -1] = 2
    angles = np.pi * (np.arange(nodes) / (nodes - 1) if free else np.arange(1, nodes + 1) / (nodes + 1))
    return k.tocsr(), m.tocsr(), 2 * np.sin(angles / 2) ** 2 / (2 + np.cos(angles))


def beam(elements, clamped=True):
    """Cubic elements of unit length, with integer entries, and the six lowest eigenvalues of the continuous beam."""
    k = [12, 6, -12, 6, 6, 4, -6, 2, -12, -6, 12, -6, 6, 2, -6, 4]
    m = [156, 22, 54, -13, 22, 4, 13, -3, 54, 13, 156, -22, -13, -3, -22, 4]
    unknowns = 2 * np.arange(elements)[:, None] + np.arange(4)
    places = np.repeat(unknowns, 4, axis=1).ravel(), np.tile(unknowns, 4).ravel()
    first = 2 if clamped else 0
    k, m = (scipy.sparse.csr_matrix((np.tile(part, elements), places), dtype=float)[first:, first:] for part in (k, m))
    # The roots of cos(x) cosh(x) = -1, or +1 for a free beam.
    roots = near = np.pi * (np.arange(6) + (0.5 if clamped else 1.5))
    for _ in range(60):
        roots = near + (-1) ** np.arange(6) * np.arcsin(1 / np.cosh(roots))
    return k, m, np.r_[[] if clamped else [0, 0], (roots / elements) ** 4 / 420][:6]


def membrane(side, free=False):
    """Bilinear elements on a square, whose eigenvalues mostly come in pairs."""
    k, m, values = string(side, free)
    stiffness = scipy.sparse.kron(k, m, "csr") + scipy.sparse.kron(m, k, "csr")
    return stiffness, scipy.sparse.kron(m, m, "csr"), np.sort(np.add.outer(values, values), axis=None)


def laplacian(*sides):
    """The 3-, 5- or 7-point stencil, and its eigenvalues."""
    a, values = scipy.sparse.csr_matrix((1, 1)), np.zeros(1)
    for side in sides:
        a = scipy.sparse.kronsum(a, string(side)[0], "csr")
        values = np.add.outer(values, 4 * np.sin(np.pi * np.arange(1, side + 1) / (2 * side + 2)) ** 2).ravel()
    return a, np.sort(values)


def solid(*sides, clamped=True, poisson=0.3):
    """Stiffness and mass of a block of trilinear elastic cubes with these numbers of nodes, clamped at one end."""
    factors = []
    for axis, side in enumerate(sides):
        k, m, _ = string(side, free=True)
        mixed = scipy.sparse.diags([0.5, -0.5], [-1, 1], (side, side)).tolil()
        mixed[0, 0], mixed[-1, -1] = -0.5, 0.5
        first = 1 if clamped and axis == 0 else 0
        factors.append([part.tocsr()[first:, first:] for part in (m / 6, mixed, mixed.T, k)])

    def integral(left, right):
        """Of the shape functions' products, each differentiated along its axis."""
        x, y, z = (factors[axis][(axis == left) + 2 * (axis == right)] for axis in range(3))
        return scipy.sparse.kron(x, scipy.sparse.kron(y, z, "csr"), "csr")

    shear, bulk = 1 / (2 + 2 * poisson), poisson / (1 + poisson) / (1 - 2 * poisson)
    stiffness = 0
    for i, j in itertools.product(range(3), repeat=2):
        weights = np.zeros((3, 3))
        weights[i, j] += bulk
        weights[j, i] += shear
        stiffness += scipy.sparse.kron(integral(i, j), weights + shear * (i == j) * np.eye(3), "csr")
    mass = scipy.sparse.kron(integral(None, None), scipy.sparse.identity(3), "csr")
    return ((stiffness + stiffness.T) / 2).tocsr(), mass


def heisenberg(spins, periodic=True):
    """The antiferromagnetic chain of spins 1/2 with zero magnetization."""
    ups = np.zeros(1, np.int8)
    for _ in range(spins):
        ups = np.concatenate([ups, ups + 1])
    states = np.flatnonzero(ups == spins // 2).astype(np.int32)
    n = len(states)
    places = np.full(1 << spins, n, np.int32)
    places[states] = np.arange(n)
    # Flipping two equal spins leaves the sector, which gives the column n.
    bonds = [1 << i | 1 << (i + 1) % spins for i in range(spins if periodic else spins - 1)]
    cols = np.sort(np.stack([places[states ^ flipped] for flipped in [0, *bonds]], axis=1), axis=1)
    lengths = (cols < n).sum(axis=1)
    cols = cols[cols < n]
    values = np.full(len(cols), 0.5)
    values[cols == np.repeat(np.arange(n, dtype=np.int32), lengths)] = len(bonds) / 4 - (lengths - 1) / 2
    return scipy.sparse.csr_matrix((values, cols, np.concatenate([[0], np.cumsum(lengths)])), (n, n))


def with_phases(*matrices, seed=0):
    """Complex matrices with the same eigenvalues, alone and as a pair."""
    phases = scipy.sparse.diags(np.exp(6j * np.random.default_rng(seed).random(matrices[0].shape[0])))
    return [(phases @ matrix @ phases.conj()).tocsr() for matrix in matrices]
