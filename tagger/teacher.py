"""The teacher: a fine-tuned transformer, told each sentence's domain, under the tagger's head."""

import random
from collections.abc import Sequence
from functools import cache
from itertools import accumulate

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from tagger.corpora import DOMAINS
from tagger.examples import Example, run_together
from tagger.loss import labelled_loss
from tagger.optimise import optimise
from whyrec.models.tagger import Head

ENCODER = "intfloat/e5-small-v2"
STATE = 128
FROZEN_LAYERS = 2


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        self.encoder = AutoModel.from_pretrained(  # Dropout would take a third of the CPU time.
            ENCODER, hidden_dropout_prob=0.0, attention_probs_dropout_prob=0.0
        )
        self.encoder.embeddings.requires_grad_(False)
        self.encoder.encoder.layer[:FROZEN_LAYERS].requires_grad_(False)
        size = self.encoder.config.hidden_size
        self.domain = nn.Parameter(torch.zeros(len(DOMAINS), size))
        self.narrow = nn.Sequential(nn.Dropout(0.1), nn.Linear(size, STATE), nn.LayerNorm(STATE))
        self.head = Head(STATE, pointer=64, pair=192)
        self.pieces = cache(self._pieces)

    def _pieces(self, word: str) -> list[int]:
        pieces = self.tokenizer.encode(word.replace("n't", "not"), add_special_tokens=False)
        return pieces[:4] or [self.tokenizer.unk_token_id]

    def forward(self, batch: Sequence[Example]) -> Tensor:
        """One state a word, for all the batch's words in order."""
        split = [[self.pieces(word) for word in example.words] for example in batch]
        opening, closing = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        rows = [[opening, *(piece for word in row for piece in word), closing] for row in split]
        ids = nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
        firsts = [
            i * ids.shape[1] + first
            for i, row in enumerate(split)
            for first in accumulate(map(len, row[:-1]), initial=1)
        ]
        domain = self.domain[[DOMAINS.index(example.domain) for example in batch]][:, None]
        mask = (ids != self.tokenizer.pad_token_id)[:, None, None]
        with torch.autocast("cpu", torch.bfloat16):
            states = self.encoder.embeddings(ids).bfloat16()
            for depth, layer in enumerate(self.encoder.encoder.layer):
                states = layer(
                    states + domain.to(states) if depth == FROZEN_LAYERS else states, mask
                )
        narrowed: Tensor = self.narrow((states + domain).flatten(0, 1)[firsts].float())
        return narrowed

    def loss(self, batch: Sequence[Example]) -> Tensor:
        return labelled_loss(self.head, self(batch), batch)


def by_length(teacher: Teacher, examples: Sequence[Example], pieces: int) -> list[list[int]]:
    """Indices of the examples, in batches of like length and about so many word pieces."""
    sizes = [2 + sum(len(teacher.pieces(word)) for word in example.words) for example in examples]
    batches: list[list[int]] = [[]]
    for index in sorted(range(len(sizes)), key=sizes.__getitem__):
        if len(batches[-1]) * sizes[index] > pieces:
            batches.append([])
        batches[-1].append(index)
    return batches


def fine_tune(examples: list[Example], epochs: int, rng: random.Random) -> Teacher:
    teacher, batches = Teacher().train(), []
    for _ in range(epochs):
        shuffled = sorted(rng.sample(examples, len(examples)), key=lambda example: example.domain)
        epoch = run_together(shuffled, 0.2, rng)
        order = by_length(teacher, epoch, 560)
        batches += [[epoch[i] for i in batch] for batch in rng.sample(order, len(order))]
    body = [parameter for parameter in teacher.encoder.parameters() if parameter.requires_grad]
    top = [teacher.domain, *teacher.narrow.parameters(), *teacher.head.parameters()]
    optimise([{"params": body, "lr": 1.5e-4}, {"params": top, "lr": 1.5e-3}], batches, teacher.loss)
    return teacher.eval()


@torch.no_grad()
def read(teacher: Teacher, examples: Sequence[Example]) -> list[Tensor]:
    """Each sentence's states, from which the teacher's head can give any of its verdicts."""
    teacher.encoder.bfloat16()
    states: dict[int, Tensor] = {}
    for indices in by_length(teacher, examples, 1024):
        batch = [examples[i] for i in indices]
        parts = teacher(batch).half().split([len(example.words) for example in batch])
        states.update(zip(indices, parts, strict=True))
    return [states[i] for i in range(len(examples))]
