"""Snapshot tables with known links between contexts, features and ratings, made without Spark."""

from dataclasses import replace
from operator import itemgetter
from random import Random

import pyarrow as pa
import torch

from whyrec import tables
from whyrec.models.data.encoding import build_dataset, part
from whyrec.models.data.tokens import END, FIRST_CONCEPT

INTERESTS = {"business": ["wifi", "desk"], "family": ["pool", "crib"], "couples": ["spa", "view"]}
COMMON = ["staff", "room", "bed"]
CONCEPTS = [*COMMON, "front desk"]
ASIDES = ["lift", "lobby", "gym", "sauna", "garden", "terrace", "shuttle", "minibar", "kettle"]
TOKENS = [*CONCEPTS, "the", "was", "really", "very", "good", "today", ".", "i", "liked", "oslo"]
SENTENCES = pa.schema(
    dict.fromkeys(["key", "item_id", "review_id"], pa.string())
    | {"polarity": pa.int32(), "words": pa.list_(pa.int32())}
)


def examples(users=150, items=20, seed=0):
    """Ratings are a user's offset plus an item's; each companion praises features of its own."""
    random = Random(seed)
    quality = [random.gauss(0, 0.6) for _ in range(items)]
    rows = []
    for user in range(users):
        generosity = random.gauss(0, 0.5)
        for item in random.sample(range(items), 8):
            companion = random.choice(list(INTERESTS))
            praised = [random.choice(INTERESTS[companion]), random.choice(COMMON)]
            stars = 3.2 + generosity + quality[item] + random.gauss(0, 0.3)
            rows.append(
                {
                    "review_id": f"r{user}-{item}",
                    "user_id": f"u{user}",
                    "item_id": f"i{item}",
                    "rating": min(5.0, max(1.0, stars)),
                    "context": {"companion": companion, "month": random.choice(["May", "June"])},
                    "features": praised,
                    "praised": praised,
                    "faulted": [],
                    **text(user, item),
                    "split": random.choices(["train", "validation", "test"], [8, 1, 1])[0],
                }
            )
    return pa.Table.from_pylist(rows, tables.EXAMPLES.schema)


def cliques(users=120, items=48, seed=0):
    """As `examples`, but a user keeps to one of four kinds of item, and half of them to the first.

    A review praises the concept of its item's kind, an interest of its companion and an aside.
    """
    random = Random(seed)
    rows = examples(users, items // 4, seed).to_pylist()
    for row in rows:
        user = int(row["user_id"][1:])
        kind = max(user % 6 - 2, 0)
        item = 4 * int(row["item_id"][1:]) + kind
        praised = [row["praised"][0], CONCEPTS[kind], random.choice(ASIDES)]
        row |= {"item_id": f"i{item}", "features": praised, "praised": praised, **text(user, item)}
    return pa.Table.from_pylist(rows, tables.EXAMPLES.schema)


def text(user, item):
    """Every review of an item opens by praising one concept, and goes on in a way of its own."""
    words = ["the", CONCEPTS[item % 4], "was", "really", "very", "good", "today", "."]
    sentence = [FIRST_CONCEPT + TOKENS.index(word) for word in words]
    rest = Random(f"{user} {item}").choices(range(FIRST_CONCEPT, FIRST_CONCEPT + len(TOKENS)), k=5)
    return {
        "opening": sentence + rest,
        "concepts": sorted({n for n in sentence + rest if n < FIRST_CONCEPT + len(CONCEPTS)}),
        "sentence": [*sentence, END],
        "reference": " ".join(words),
    }


def vocabulary():
    rows = [
        {"token": token, "token_id": number, "is_concept": token in CONCEPTS}
        for number, token in enumerate(TOKENS, FIRST_CONCEPT)
    ]
    return pa.Table.from_pylist(rows, tables.VOCABULARY.schema)


def weights():
    rows = [
        {"category": category, "context": context, "feature": feature, "rank": rank}
        | {"is_distinctive": feature not in COMMON}
        for category, lists in {"companion": INTERESTS, "month": {"May": [], "June": []}}.items()
        for context, own in lists.items()
        for rank, feature in enumerate([*own, *COMMON], 1)
    ]
    return pa.Table.from_pylist(rows, tables.FEATURE_WEIGHTS.schema)


def sentences(reviews):
    """Each review's first sentence, and for one in three a complaint that is a jumble."""
    rows = []
    for place, review in enumerate(sorted(reviews, key=itemgetter("item_id", "review_id"))):
        words, tone = review.get("opening") or [], (review["rating"] - 3) / 2
        said = [(words[:8], round(tone)), (words[8:], -1)]
        rows += [
            review | {"key": f"{review['review_id']}#{n}", "words": words, "polarity": polarity}
            for n, (words, polarity) in enumerate(said[: 1 + (place % 3 == 0)])
            if words
        ]
    return pa.Table.from_pylist(rows, SENTENCES)


def dataset(rows, anonymous=(), weighted=True, listed=None):
    """With every optional part, so that any model can fit on it. `listed` gives items' cities."""
    anonymous = [{"features": [], "faulted": []} | review for review in anonymous]
    unsigned = pa.Table.from_pylist(anonymous, tables.ANONYMOUS_REVIEWS.schema)
    evidence = [*part(rows, "train").to_pylist(), *unsigned.to_pylist()]
    located = {each["item_id"]: dict(each["context"]).get("destination") for each in evidence}
    items = [
        {"item_id": item, "name": f"Hotel {item}", "categories": ["Hotels"], "destination": place}
        | {"reviews": int(item in located)}
        for item, place in (located | (listed or {})).items()
    ]
    data = build_dataset(
        rows,
        unsigned,
        weights() if weighted else weights()[:0],
        100,
        vocabulary(),
        items=pa.Table.from_pylist(items, tables.SNAPSHOT_PROFILES.schema),
        sentences=sentences(evidence),
    )
    return replace(data, feature_vectors=torch.eye(len(data.catalog.features)))
