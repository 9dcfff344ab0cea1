"""PETER: a personalised Transformer for explainable recommendation (Li, Zhang and Chen, 2021)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, mse_loss, pad, scaled_dot_product_attention

from whyrec.models import devices
from whyrec.models.data.dataset import UNKNOWN, Catalog, Examples, Queries
from whyrec.models.data.tokens import END, MAX_TOKENS
from whyrec.models.nn.id_writer import IdWriter
from whyrec.models.nn.sentence_writer import Writer, WriterConfig
from whyrec.models.training.steps import Losses

IDS = 2
"""The user and the item come before the words."""


@dataclass(frozen=True)
class PeterConfig(WriterConfig):
    learning_rate: float = 3e-3
    batch_size: int = 128
    weight_decay: float = 1e-5
    dim: int = 64
    hidden: int = 256
    dropout: float = 0.1
    layers: int = 2
    heads: int = 2
    """Of attention. They divide `dim`."""
    rating_weight: float = 0.1
    context_weight: float = 1.0
    """The weight of predicting the sentence's words from the item's position."""

    PAPER: ClassVar[dict[str, Any]] = WriterConfig.PAPER | {
        "learning_rate": 3e-4,  # for Adam; the paper's SGD starts at 1
        "dim": 512,
        "hidden": 2048,
        "dropout": 0.2,
        "beam": 1,
    }
    SPACE: ClassVar[dict[str, Any]] = {
        "learning_rate": (1e-3, 1e-2),
        "weight_decay": (1e-7, 1e-4),
        "dim": [32, 64, 128],
        "context_weight": (0.1, 1.0),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.dim % self.heads:
            raise ValueError("heads must divide dim")


class Layer(nn.Module):
    """Self-attention and a feed-forward network. Unlike PyTorch's, it resumes from its keys."""

    def __init__(self, config: PeterConfig) -> None:
        super().__init__()
        dim, self.heads, self.dropout = config.dim, config.heads, nn.Dropout(config.dropout)
        self.query, self.pairs = nn.Linear(dim, dim), nn.Linear(dim, 2 * dim)
        self.joined = nn.Linear(dim, dim)
        self.network = nn.Sequential(
            nn.Linear(dim, config.hidden), nn.ReLU(), nn.Linear(config.hidden, dim)
        )
        self.attended, self.fed = nn.LayerNorm(dim), nn.LayerNorm(dim)

    def forward(self, x: Tensor, past: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
        """The new positions' states, and the keys and values of all so far."""
        past = torch.cat([past, self.pairs(x)], 1)
        q, k, v = (
            each.unflatten(2, (self.heads, -1)).transpose(1, 2)
            for each in (self.query(x), *past.chunk(2, 2))
        )
        heads = scaled_dot_product_attention(q, k, v, visible).transpose(1, 2).flatten(2)
        x = self.attended(x + self.dropout(self.joined(heads)))
        return self.fed(x + self.dropout(self.network(x))), past


class Transformer(nn.Module):
    """Each position sees those before it. The user's also sees the item's: PETER's masking."""

    def __init__(self, config: PeterConfig, tokens: int) -> None:
        super().__init__()
        self.dim, length = config.dim, IDS + MAX_TOKENS + 1
        self.position = nn.Parameter(0.1 * torch.randn(length, config.dim))
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.vocabulary = nn.Linear(config.dim, tokens)
        visible = torch.ones(length, length, dtype=torch.bool).tril()
        visible[0, 1] = True
        self.visible = nn.Buffer(visible, persistent=False)

    def forward(self, inputs: Tensor, memory: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The states of `inputs`, which follow the positions in `memory`, and the new memory."""
        memory = inputs[:, 0, :0] if memory is None else memory
        start = memory.shape[1] // (2 * self.dim * len(self.layers))
        pasts = memory.view(len(inputs), len(self.layers), start, 2 * self.dim).unbind(1)
        end = start + inputs.shape[1]
        x, kept = inputs + self.position[start:end], []
        for layer, past in zip(self.layers, pasts, strict=True):
            x, pairs = layer(x, past, self.visible[start:end, :end])
            kept.append(pairs)
        return x, torch.stack(kept, 1).flatten(1)

    def begin(self, condition: Tensor) -> Tensor:
        return self.forward(condition.unflatten(1, (IDS, -1)))[1]

    def step(self, previous: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        states, memory = self.forward(previous[:, None], memory)
        return self.vocabulary(states[:, 0]).log_softmax(1), memory


class Peter(IdWriter):
    config_type = PeterConfig
    config: PeterConfig
    writer: Writer[Transformer]

    def __init__(self, config: PeterConfig, catalog: Catalog) -> None:
        super().__init__(config, catalog)
        dim, tokens = config.dim, config.head_size(catalog.vocabulary)
        self.word = nn.Embedding(tokens, dim)
        nn.init.normal_(self.word.weight, std=0.1)
        self.regression = nn.Sequential(nn.Linear(dim, dim), nn.Sigmoid(), nn.Linear(dim, 1))
        self.writer = Writer(config, catalog, IDS * dim, Transformer(config, tokens))

    def rate(self, batch: Queries) -> Tensor:
        return self._rating(batch, self._read_ids(batch))

    def losses(self, batch: Examples) -> Losses:
        config, transformer, ids = self.config, self.writer.decoder, self.ids(batch)
        truth = batch.sentence.padded().long()
        previous = self.word(pad(truth, (1, 0), value=END)[:, :-1])
        is_word = truth != UNKNOWN
        with devices.low_precision(ids.device, self.training):
            states, _ = transformer(torch.cat([ids.unflatten(1, (IDS, -1)), previous], 1))
            logits = transformer.vocabulary(states[:, IDS:][is_word])
            likelihood = cross_entropy(logits, truth[is_word], reduction="sum")
        context = transformer.vocabulary(states[:, 1]).log_softmax(1).gather(1, truth)
        sums = {
            "likelihood": likelihood,
            "context": -config.context_weight * (context * is_word).sum(),
            **self.writer.steering_losses(ids, batch.sentence),
        }
        error = mse_loss(self._rating(batch, states), batch.rating)
        # The paper averages over words, so a rating weighs that much more beside these sums.
        rating = config.rating_weight * error * is_word.sum().clamp(min=len(batch))
        return {name: total / len(batch) for name, total in (sums | {"rating": rating}).items()}

    def condition(self, batch: Queries) -> Tensor:
        return self.ids(batch)

    def expected_words(self, batch: Queries) -> Tensor:
        chances: Tensor = self.writer.decoder.vocabulary(self._read_ids(batch)[:, 1])
        return chances

    def _read_ids(self, batch: Queries) -> Tensor:
        return self.writer.decoder.forward(self.ids(batch).unflatten(1, (IDS, -1)))[0]

    def _rating(self, batch: Queries, states: Tensor) -> Tensor:
        return self.stars(batch, self.regression(states[:, 0])[:, 0])
