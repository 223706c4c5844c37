"""Embeddings and the coverage map's projection, kept in files under the campaign's .gadfly/cache folder."""

import shutil
import time
from collections.abc import Sequence
from functools import cached_property
from threading import Lock
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from gadfly.campaign.workspace import Workspace
from gadfly.domain.errors import ModelError, describe
from gadfly.formats.arrays import key_of, load_arrays, save_arrays
from gadfly.formats.paths import CACHE

if TYPE_CHECKING:
    from gadfly.models.embedding import Embedder

Vectors = NDArray[np.float32]

# The encoder reads no further than this.
_LONGEST = 2000
_CHUNK = 5000
# Numba's default thread pool ends the process if two threads enter it at once.
_PROJECTING = Lock()


def forget(workspace: Workspace) -> None:
    """An embedding tells much about its text, so the cache goes whenever text is deleted."""
    shutil.rmtree(workspace.folder / CACHE, ignore_errors=True)


class VectorCache:
    """Everything in it can be computed again, so a file that cannot be read or written is passed over."""

    def __init__(self, workspace: Workspace, *, quick_map: bool = False) -> None:
        self._folder, self._notify, self._quick_map = workspace.folder / CACHE, workspace.notify, quick_map
        self._workspace = workspace
        self.encoder: str | None = None

    def embed(self, texts: Sequence[str]) -> Vectors | None:
        """A unit vector for each of one or more texts, or None when the encoder cannot be had."""
        keys = [key_of(text[:_LONGEST].encode(errors="replace")) for text in texts]
        known = self._known
        if not all(key in known for key in keys):
            if (embedder := self._embedder) is None:
                return None
            missing = list(
                {k: t[:_LONGEST] for k, t in zip(keys, texts, strict=True) if k not in known}.items()
            )
            for start in range(0, len(missing), _CHUNK):
                if len(missing) > _CHUNK // 2:
                    self._notify(f"Embedding questions, which are then cached: {start:,} of {len(missing):,}")
                new_keys, new_texts = zip(*missing[start : start + _CHUNK], strict=True)
                vectors = embedder(new_texts)
                known.update(zip(new_keys, vectors, strict=True))
                save_arrays(
                    self._folder / f"embeddings-{time.time_ns()}.npz",
                    keys=np.array(new_keys, dtype=np.uint64),
                    vectors=vectors,
                    encoder=embedder.version,
                )
        return np.array([known[key] for key in keys])

    def project(self, vectors: Vectors) -> tuple[Vectors, str]:
        """Two coordinates for each vector, and how they were made: UMAP, or PCA for a quick map."""
        from gadfly.stats.geometry import linear_projection, umap_projection

        name = f"map-{key_of(vectors.tobytes()):016x}.npz"
        if saved := load_arrays(self._folder / name, "points"):
            return saved[0], "UMAP"
        if not self._quick_map:
            self._notify(
                "Drawing the coverage map. UMAP takes a minute or two the first time that it is used."
            )
            try:
                with _PROJECTING:
                    points = umap_projection(vectors)
            except (
                Exception
            ) as error:  # Numba fails in many ways, and the rest of the report is still wanted.
                self._notify(f"UMAP failed, so the map shows principal components. {describe(error)}")
            else:
                save_arrays(self._folder / name, points=points)
                return points, "UMAP"
        return linear_projection(vectors), "PCA"

    @cached_property
    def _known(self) -> dict[int, Vectors]:
        """The vectors of the version that was used last, of the encoder that suits the campaign's languages."""
        from gadfly.models.embedding import encoder_for

        known: dict[int, Vectors] = {}
        wanted = encoder_for(self._workspace.holds_other_languages)
        for path in sorted(self._folder.glob("embeddings-*.npz"), reverse=True):
            if (saved := load_arrays(path, "keys", "vectors", "encoder")) and str(saved[2]).startswith(
                wanted
            ):
                self.encoder = self.encoder or str(saved[2])
                if self.encoder == str(saved[2]):
                    known.update(zip(saved[0].tolist(), saved[1], strict=True))
        return known

    @cached_property
    def _embedder(self) -> "Embedder | None":
        try:
            embedder = self._workspace.embedder
        except ModelError as error:
            self._notify(f"Distinct failures, clusters and coverage are left out. {error}")
            return None
        if embedder.version != self.encoder:
            self._known.clear()
            self.encoder = embedder.version
        return embedder
