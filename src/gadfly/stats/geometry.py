"""Where unit-length embeddings lie: their clusters, their spread and clumping, and a map of them."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.cluster import KMeans

from gadfly.stats.diversity import SAME_FAILURE
from gadfly.stats.gaps import Codes
from gadfly.stats.intervals import Z95, Estimate

Vectors = NDArray[np.float32]
_MOST_FITTED = 4000


@dataclass(frozen=True, slots=True)
class EmbeddingShape:
    """How a set fills the space. All but `spread` change with its size, so compare sets of one size.

    `spread` is the mean cosine distance between two members, and `variety` the Vendi score: how many wholly
    unrelated members would be as varied. `nearest` is the mean cosine to a member's nearest neighbour, and
    `clumped` the share of members whose nearest neighbour says much the same.
    """

    spread: Estimate
    variety: float
    nearest: float
    clumped: float


def shape_of(vectors: Vectors) -> EmbeddingShape:
    """For three or more vectors."""
    n, cosines = len(vectors), np.clip(vectors @ vectors.T, -1, 1).astype(float)
    narrow = cosines if n <= vectors.shape[1] else (vectors.T @ vectors).astype(float)
    weights = np.linalg.eigvalsh(narrow / n)
    weights = weights[weights > 1e-9]
    distances = (1 - cosines).sum(1) / (n - 1)
    spread = float(distances.mean())
    half = Z95 * 2 * (n - 1) / (n - 2) * float(distances.std(ddof=1)) / math.sqrt(n)  # A jackknife's.
    np.fill_diagonal(cosines, -1)
    nearest = cosines.max(1)
    return EmbeddingShape(
        Estimate(spread, (max(0.0, spread - half), spread + half)),
        math.exp(-float((weights * np.log(weights)).sum())),
        float(nearest.mean()),
        float((nearest >= SAME_FAILURE).mean()),
    )


def kmeans_labels(vectors: Vectors, most: int) -> Codes:
    """Each vector's cluster by seeded k-means, numbered from the largest. There are about √(n / 3) of them."""
    wanted = max(1, min(most, round(math.sqrt(len(vectors) / 3))))
    fitted = vectors[np.random.default_rng(0).permutation(len(vectors))[:_MOST_FITTED]]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Repeated texts can leave fewer clusters than were asked for.
        labels = KMeans(wanted, n_init=4, random_state=0).fit(fitted).predict(vectors)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[
        np.asarray(labels, dtype=np.int64)
    ].astype(np.int64)


def most_typical(vectors: Vectors) -> list[int]:
    """The vectors' places, from the nearest to their centre to the farthest."""
    return [int(place) for place in np.argsort(-(vectors @ vectors.mean(0)), kind="stable")]


def umap_projection(vectors: Vectors) -> Vectors:
    """Two coordinates for each vector. Importing and compiling UMAP is slow, so keep the result."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of optional packages, and that a seed means one thread.
        from umap import UMAP

        distances = np.maximum(0, 1 - vectors @ vectors.T)
        np.fill_diagonal(distances, 0)
        start = 10 * linear_projection(vectors)
        mapper = UMAP(metric="precomputed", min_dist=0.2, n_epochs=200, init=start, random_state=0, n_jobs=1)
        return np.asarray(mapper.fit_transform(distances), dtype=np.float32)


def linear_projection(vectors: Vectors) -> Vectors:
    """The first two principal components, which take no time but blur more than UMAP does."""
    centred = vectors - vectors.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, :-3:-1]
    return np.asarray(centred @ axes, dtype=np.float32)
