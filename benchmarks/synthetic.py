"""A long-tailed dataset of any size, made with only torch, numpy and pyarrow."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import torch

from whyrec.models.base import STARS
from whyrec.models.data.dataset import Catalog, Corpus, Dataset, Examples, Ids, Ragged, Vocabulary
from whyrec.models.data.tokens import FIRST_CONCEPT, MAX_TOKENS, RESERVED


def long_tail(random, count, shape):
    weights = 1 / (np.arange(count) + count / 200)
    return 1 + random.choice(count, shape, p=weights / weights.sum())


def generated(size=1_000_000, users=50_000, items=15_000, features=1000, rank=8):
    """Ratings from offsets, tastes and noise. Each review names three of its item's features."""
    random = np.random.default_rng(0)
    user, item = (long_tail(random, count, 2 * size) for count in (users, items))
    pairs = np.unique(user * (items + 1) + item)
    user, item = np.divmod(random.permutation(pairs)[:size], items + 1)
    p, q = (random.normal(0, 0.45, (count + 1, 1 + rank)) for count in (users, items))
    taste = (p[user, 1:] * q[item, 1:]).sum(1)
    stars = random.normal(3.6 + p[user, 0] + q[item, 0] + taste, 0.6).round().clip(*STARS)
    own = long_tail(random, features, (items + 1, 10))
    named = own[item[:, None], random.integers(10, size=(size, 3))]
    user, item, stars, named = map(torch.tensor, (user, item, stars.astype(np.float32), named))

    def said(where):
        return Ragged(named.flatten(), 3 * torch.arange(size), 3 * where)

    rows = Examples(
        user, item, torch.zeros(size, 0, dtype=torch.long), stars, torch.zeros(size),
        said(stars > 0), said(stars > 3), said(stars < 3), torch.zeros_like(user), said(stars < 0),
    )  # fmt: skip
    ids = (Ids(map(str, range(count))) for count in (users, items, features))
    catalog, tenth = Catalog(*ids, {}, {}, {}, [], Vocabulary()), size // 10
    return Dataset(catalog, rows[2 * tenth :], rows[tenth : 2 * tenth], rows[:0]), rows[:tenth]


def with_text(data, tokens=20_000, concepts=600):
    """The training rows with three categories of context, and words that follow Zipf's law."""
    random, size = np.random.default_rng(1), len(data.train)
    words = FIRST_CONCEPT + torch.tensor(random.zipf(1.3, (size + 1, MAX_TOKENS)) - 1) % tokens
    words[0] = 0
    lengths = torch.tensor(random.poisson(14, size)).clamp(1, MAX_TOKENS)
    review = 1 + torch.arange(size)
    train = replace(
        data.train,
        context=torch.tensor(random.integers(1, 13, (size, 3))),
        review=review,
        sentence=Ragged(words.flatten(), review * MAX_TOKENS, lengths),
    )
    features, names = data.catalog.features.names, list(map(str, range(12)))
    lists = {c: {n: features[int(n) :: 9][:100] for n in names} for c in "abc"}
    catalog = replace(
        data.catalog,
        contexts={category: Ids(names) for category in lists},
        ranked=lists,
        distinctive=lists,
        popular=features[:100],
        vocabulary=Vocabulary(Ids([*RESERVED, *(f"w{n}" for n in range(tokens))]), concepts),
    )
    corpus = Corpus(words.int(), (words * (words < FIRST_CONCEPT + concepts)).int())
    said = [[f"w{item % 50}"] for item in train.item.tolist()]
    items = catalog.items.decode(train.item.tolist())
    praise = pa.table({"item_id": items, "features": said, "praised": said})
    return Dataset(catalog, train, train[:0], train[:0], corpus, praise=praise)
