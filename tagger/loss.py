"""What a head's verdicts cost against labels, whichever encoder gave it the states."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from tagger.examples import Example
from whyrec.models.tagger import UNRELATED, Head, Spans

FLOOR = 0.05


def labelled_loss(head: Head, states: Tensor, batch: Sequence[Example]) -> Tensor:
    sentence = numbered(batch)
    spans, polarities = targets(batch)
    gold = Spans(*spans.T)
    starts = torch.zeros(len(states), 2).index_put((gold.first, gold.kind), torch.ones(1))
    start_logits = head.starts(states)
    loss = functional.binary_cross_entropy_with_logits(start_logits, starts, reduction="sum")
    loss = loss - length_log_chance(head, states, sentence, gold).sum()

    with torch.no_grad():  # The head's own mistakes are the pairs' negative examples.
        proposed, _ = head.propose(states, sentence, 2 * FLOOR)
    candidates = Spans(*torch.cat([spans, torch.stack(proposed, 1)]).unique(dim=0).T)
    pairs, logits = relate(head, states, sentence, candidates)
    classes = [polarities.get(tuple(pair), UNRELATED - 1) + 1 for pair in pairs.tolist()]
    target = torch.tensor(classes, dtype=torch.long)
    return (loss + functional.cross_entropy(logits, target, reduction="sum")) / len(states)


def length_log_chance(head: Head, states: Tensor, sentence: Tensor, spans: Spans) -> Tensor:
    lengths = head.lengths(states, sentence, spans.first, spans.kind)
    return lengths.gather(1, (spans.last - spans.first)[:, None])[:, 0]


def relate(head: Head, states: Tensor, sentence: Tensor, spans: Spans) -> tuple[Tensor, Tensor]:
    """The head's verdict on pairs of the given spans, whether or not it would propose them."""
    start = functional.logsigmoid(head.starts(states)[spans.first, spans.kind])
    log_chance = start + length_log_chance(head, states, sentence, spans)
    return head.relate(states, sentence, spans, log_chance)


def numbered(batch: Sequence[Example]) -> Tensor:
    return torch.repeat_interleave(torch.tensor([len(example.words) for example in batch]))


def targets(batch: Sequence[Example]) -> tuple[Tensor, dict[tuple[int, ...], int]]:
    spans: list[tuple[int, int, int]] = []
    polarities: dict[tuple[int, ...], int] = {}
    shift = 0
    for example in batch:
        spans += [(first + shift, kind, last + shift) for first, kind, last in example.spans]
        polarities |= {tuple(i + shift for i in pair): p for pair, p in example.pairs.items()}
        shift += len(example.words)
    return torch.tensor(spans, dtype=torch.long).reshape(-1, 3), polarities
