"""Pretrained word vectors, to compare words and short phrases by meaning. They need only numpy."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

SHIPPED = Path(__file__).with_name("meanings.safetensors")


@cache
def _shipped() -> tuple[dict[str, int], np.ndarray]:
    """Row 0, for unknown words, is zero."""
    tensors = load_file(SHIPPED)
    words = tensors["words"].tobytes().decode().split("\n")
    vectors = unit(np.pad(tensors["vectors"], [(1, 0), (0, 0)]))
    return {word: row for row, word in enumerate(words, 1)}, vectors


def meanings(phrases: Iterable[str]) -> np.ndarray:
    """The mean of each phrase's known words, at unit length; zero if it has none."""
    rows, vectors = _shipped()
    split = [phrase.replace("-", " ").split(" ") for phrase in phrases]
    words = vectors[[rows.get(word, 0) for each in split for word in each]]
    sizes = np.array(list(map(len, split)), int)
    return unit(np.add.reduceat(words, sizes.cumsum() - sizes) if (sizes > 1).any() else words)


def unit(vectors: np.ndarray) -> np.ndarray:
    vectors = vectors.astype(np.float32)
    scaled: np.ndarray = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return scaled
