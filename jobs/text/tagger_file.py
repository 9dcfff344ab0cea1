"""The tagger's file: its lexicon, 8-bit word vectors and half-precision layers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from whyrec.jobs.text.lexicon import Lexicon
from whyrec.jobs.text.meanings import meanings
from whyrec.models.tagger import Tagger

SHIPPED = Path(__file__).with_name("tagger.safetensors")
MEANING_LENGTH = 8
"""About that of the tagger's own vectors."""


class Weights(NamedTuple):
    lexicon: Lexicon
    vectors: Tensor
    """Each entry's own vector, and then its meaning, which the file does not hold."""
    tagger: Tagger
    threshold: float  # The confidence that a mention needs.


def with_meanings(lexicon: Lexicon, vectors: Tensor) -> Tensor:
    return torch.cat([vectors, MEANING_LENGTH * torch.from_numpy(meanings(lexicon.entries))], 1)


def save(weights: Weights, path: Path) -> None:
    entries: Sequence[int] = "\n".join(weights.lexicon.entries).encode()
    vectors = weights.vectors[:, : weights.tagger.width]
    scales = (vectors.abs().amax(1, keepdim=True) / 127).clamp(min=1e-8)
    layers = weights.tagger.state_dict()
    tensors = {name: layer.half().contiguous() for name, layer in layers.items()} | {
        "entries": torch.tensor(list(entries), dtype=torch.uint8),
        "vectors": (vectors / scales).round().to(torch.int8),
        "scales": scales,
        "threshold": torch.tensor(weights.threshold),
    }
    save_file(tensors, path)


def load(path: Path) -> Weights:
    tensors = load_file(path)
    lexicon = Lexicon(tensors.pop("entries").numpy().tobytes().decode().split("\n"))
    vectors = tensors.pop("vectors") * tensors.pop("scales")
    threshold = tensors.pop("threshold").item()
    with torch.random.fork_rng(devices=[]):  # Loading leaves a seeded caller's random state alone.
        tagger = Tagger(vectors.shape[1])
    tagger.load_state_dict(tensors)
    return Weights(lexicon, with_meanings(lexicon, vectors), tagger.eval(), threshold)
