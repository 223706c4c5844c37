"""Clusters that grow as vectors arrive, and that never give up a member."""

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
_BATCH = 1000


def grow(means: Vectors, vectors: Vectors, alike: float) -> list[int]:
    """Each unit vector's cluster: a row of `means`, or a new number past them.

    This is average linkage, a batch at a time. The mean cosine between two clusters is the product of their means,
    so a cluster need keep only its mean. Clusters join while that is at least `alike`.
    """
    labels = np.empty(len(vectors), dtype=np.int64)
    for start in range(0, len(vectors), _BATCH):
        part, own = vectors[start : start + _BATCH], labels[start : start + _BATCH]
        own[:] = _nearest(means, part, alike)
        rest = np.flatnonzero(own < 0)
        clusters = [rest[members] for members in _linked(part[rest], alike)]
        centres = np.array([part[members].mean(0) for members in clusters]).reshape(-1, vectors.shape[1])
        for number, members in enumerate(clusters):
            own[members] = len(means) + number
        means = np.concatenate([means, centres])
    return [int(label) for label in labels]


def _nearest(means: Vectors, vectors: Vectors, alike: float) -> NDArray[np.int64]:
    """-1 where none is near enough."""
    if not len(means):
        return np.full(len(vectors), -1)
    cosines = vectors @ means.T
    return np.where(cosines.max(1) >= alike, cosines.argmax(1), -1)


def _linked(vectors: Vectors, alike: float) -> list[NDArray[np.int64]]:
    """The members of each cluster, the largest first."""
    if len(vectors) < 2:
        return [np.arange(1)] * len(vectors)
    from scipy.cluster.hierarchy import fcluster, linkage

    distances = np.maximum(0, 1 - vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    labels = fcluster(linkage(distances, "average"), 1 - alike, "distance")
    clusters = (np.flatnonzero(labels == label) for label in np.unique(labels))
    return sorted(clusters, key=lambda members: (-len(members), members[0]))
