"""CAML's settings, and where the paper's differ."""

from dataclasses import dataclass
from typing import Any, ClassVar

from whyrec.models.nn.sentence_writer import WriterConfig


@dataclass(frozen=True)
class CamlConfig(WriterConfig):
    learning_rate: float = 4e-3
    batch_size: int = 128
    weight_decay: float = 2e-6
    reviews: int = 20
    """The length of a user's or an item's history."""
    pointers: int = 2
    fm_rank: int = 10
    rating_weight: float = 1.0
    concept_weight: float = 0.05
    """λc of Eq. 18."""
    use_concepts: bool = True
    printed_concept_loss: bool = False
    """Eq. 16 pushes a concept at every position. Otherwise each is rewarded once, at its best."""
    printed_pointers: bool = False
    """Pointers share weights and differ by noise, even outside training."""

    PAPER: ClassVar[dict[str, Any]] = WriterConfig.PAPER | {
        "learning_rate": 1e-3,
        "dropout": 0.2,
        "printed_concept_loss": True,
        "printed_pointers": True,
    }
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (1e-3, 1e-2),
        "weight_decay": (1e-7, 1e-4),
        "dropout": [0.1, 0.3, 0.5],
        "pointers": [1, 2, 3],
    }
