"""Trains the tagger's judge on the pairs that the finished encoder and head propose."""

import random
from collections.abc import Sequence
from itertools import chain

import torch
from torch import Tensor
from torch.nn import functional

from tagger.labels import Labelled
from tagger.loss import targets
from tagger.optimise import optimise
from tagger.refine import Passage, batches, passages, split
from whyrec.jobs.text.mentions import SPAN_FLOOR
from whyrec.jobs.text.tagger_file import Weights
from whyrec.models.tagger import UNRELATED

BATCH = 256


def train_judge(
    weights: Weights, sources: Sequence[Labelled], epochs: int, rng: random.Random
) -> None:
    course = batches(list(passages(split(sources), rng)), rng)
    cases = [_cases(weights, batch) for batch in course]
    described, logits, classes = map(torch.cat, zip(*cases, strict=True))
    judge = weights.tagger.judge.train()

    def loss(rows: Tensor) -> Tensor:
        return functional.cross_entropy(judge(described[rows].float(), logits[rows]), classes[rows])

    rounds = [rows for _ in range(epochs) for rows in torch.randperm(len(classes)).split(BATCH)]
    optimise(
        [{"params": list(judge.parameters()), "lr": 1.5e-3, "weight_decay": 0.05}], rounds, loss
    )
    judge.eval()


@torch.no_grad()
def _cases(weights: Weights, batch: Sequence[Passage]) -> tuple[Tensor, Tensor, Tensor]:
    """What the judge sees of each pair, the head's logits, and the right class."""
    layout = weights.lexicon.lay_out([[each.words for each in passage] for passage in batch])
    words = functional.embedding_bag(layout.entries, weights.vectors, mode="sum")
    pairs, *seen = weights.tagger.candidates(words, layout.sentence, layout.passage, SPAN_FLOOR)
    without_gaps = (layout.sentence >= 0).cumsum(0)[pairs] - 1
    polarities = targets(list(chain.from_iterable(batch)))[1]
    classes = [polarities.get(tuple(pair), UNRELATED - 1) + 1 for pair in without_gaps.tolist()]
    return seen[0].half(), seen[1], torch.tensor(classes, dtype=torch.long)
