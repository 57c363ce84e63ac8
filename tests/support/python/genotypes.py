"""PLINK files with population structure, and their kinship by NumPy."""

from pathlib import Path

import numpy as np


def draw_genotypes(samples, markers, populations=4, missing=0.02, seed=0):
    """Counts of the first allele, with NaN for those that are missing."""
    random = np.random.default_rng(seed)
    drift = 0.12 * random.standard_normal((populations, markers))
    frequencies = np.clip(random.uniform(0.1, 0.9, markers) + drift, 0.05, 0.95)
    home = random.choice(populations, samples, p=np.arange(1, populations + 1) / sum(range(populations + 1)))
    counts = random.binomial(2, frequencies[home]).astype(float)
    counts[random.random(counts.shape) < missing] = np.nan
    return counts


def write_bed(counts, stem="g", chromosomes=None):
    samples, markers = counts.shape
    codes = np.zeros((markers, -(-samples // 4) * 4), np.uint8)
    codes[:, :samples] = np.where(np.isnan(counts), 1, np.array([3, 2, 0])[np.nan_to_num(counts).astype(int)]).T
    packed = (codes.reshape(markers, -1, 4) << np.arange(0, 8, 2)).sum(axis=2).astype(np.uint8)
    Path(f"{stem}.bed").write_bytes(b"\x6c\x1b\x01" + packed.tobytes())
    chromosomes = chromosomes or ["1"] * markers
    Path(f"{stem}.bim").write_text("".join(f"{c}\trs{j}\t0\t{j + 1}\tA\tG\n" for j, c in enumerate(chromosomes)))
    Path(f"{stem}.fam").write_text("".join(f"f{i // 2} s{i} 0 0 2 -9\n" for i in range(samples)))
    return f"{stem}.bed"


def kinship(counts, standardized=True):
    counts = counts[:, np.nanmax(counts, axis=0) > np.nanmin(counts, axis=0)]
    mean = np.nanmean(counts, axis=0)
    z = np.nan_to_num(counts - mean) / (np.sqrt(mean * (1 - mean / 2)) if standardized else 1)
    return z @ z.T / z.shape[1]
