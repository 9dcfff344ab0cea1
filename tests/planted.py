"""Snapshot tables with known links between contexts, features and ratings, made without Spark."""

from random import Random

import pyarrow as pa

from whyrec import tables
from whyrec.models.encoding import build_dataset
from whyrec.models.text import END, FIRST_CONCEPT

INTERESTS = {"business": ["wifi", "desk"], "family": ["pool", "crib"], "couples": ["spa", "view"]}
COMMON = ["staff", "room", "bed"]
CONCEPTS = [*COMMON, "front desk"]
TOKENS = [*CONCEPTS, "the", "was", "really", "very", "good", "today", ".", "i", "liked", "oslo"]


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


def dataset(rows, anonymous=(), weighted=True):
    unsigned = pa.Table.from_pylist(list(anonymous), tables.ANONYMOUS_REVIEWS.schema)
    return build_dataset(
        rows, unsigned, weights() if weighted else weights()[:0], 100, vocabulary()
    )
