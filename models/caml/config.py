"""CAML's settings, and where the paper's differ."""

from dataclasses import dataclass
from typing import Any, ClassVar

from whyrec.models.nn.sentence_writer import GruConfig


@dataclass(frozen=True)
class CamlConfig(GruConfig):
    learning_rate: float = 8e-3
    batch_size: int = 256
    hidden: int = 128
    weight_decay: float = 2e-6
    head_words: int = 600
    reviews: int = 10
    """The length of a user's or an item's history."""
    pointers: int = 2
    fm_rank: int = 10
    rating_weight: float = 1.0
    concept_weight: float = 0.05
    """λc of Eq. 18."""
    use_concepts: bool = True
    match_concepts: bool = True
    """With concepts, also rate by how many of them the user's and the item's reviews share."""
    use_topics: bool = True
    """With concepts, write each sentence about a feature that the item's reviews praise."""
    rarity: float = 1.0
    """How far topics that few items have come before those that all have."""
    variety: float = 0.8
    """How far an item's users hear of different topics. At 1, each comes as often as is likely."""
    pretrained: bool = True
    """Start from pretrained word vectors."""
    printed_concept_loss: bool = False
    """Eq. 16 pushes a concept at every position. Otherwise each is rewarded once, at its best."""
    printed_pointers: bool = False
    """Pointers share weights and differ by noise, even outside training."""

    PAPER: ClassVar[dict[str, Any]] = GruConfig.PAPER | {
        "learning_rate": 1e-3,
        "dropout": 0.2,
        "printed_concept_loss": True,
        "printed_pointers": True,
        "match_concepts": False,
        "use_topics": False,
        "pretrained": False,
        "hidden": 400,
        "batch_size": 128,
        "reviews": 20,
    }
    FORMERLY: ClassVar[dict[str, Any]] = GruConfig.FORMERLY | dict.fromkeys(
        ["match_concepts", "use_topics", "pretrained"], False
    )
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (1e-3, 1e-2),
        "weight_decay": (1e-7, 1e-4),
        "dropout": [0.1, 0.3, 0.5],
        "pointers": [1, 2, 3],
    }
