"""Corpora with the effects that CAESAR and CAML are built to find, and how much a fit recovers."""

import re
from dataclasses import replace
from random import Random

import pyarrow as pa

from tests.support import planted
from whyrec import tables
from whyrec.models import zoo
from whyrec.models.base import Training, WritesSentences
from whyrec.models.baselines.bias import tuned_biases
from whyrec.models.data.encoding import build_dataset, part
from whyrec.models.data.tokens import END, FIRST_CONCEPT
from whyrec.models.evaluation.metrics import rmse

NOISE = 0.3
DISHES = [f"dish{number}" for number in range(40)]
TOKENS = [*DISHES, "the", "was", "good", ".", *planted.ASIDES]
COMPANIONS = list(planted.INTERESTS)


def in_contexts(users, items=20, seed=0):
    """Each item suits one companion, by a star and a half, and offers each one of two features."""
    random = Random(seed)

    def review(user, item):
        companion = random.choice(COMPANIONS)
        place = COMPANIONS.index(companion)
        return {
            "context": {"companion": companion, "month": random.choice(["May", "June"])},
            "rating": 2.5 + 1.5 * (item % 3 == place),
            "praised": [planted.INTERESTS[companion][item >> place & 1]],
        }

    return _examples(random, users, lambda user: random.sample(range(items), 10), review)


def with_shared_concepts(users, seed=0):
    """A user cares for one dish. If it is among the item's four, they say so and rate higher."""
    random, items = Random(seed), users // 2
    menus = [random.sample(DISHES, 4) for _ in range(items)]

    def visits(user):
        serving = [item for item, menu in enumerate(menus) if DISHES[user % len(DISHES)] in menu]
        return {*random.sample(serving, min(5, len(serving))), *random.sample(range(items), 5)}

    def review(user, item):
        is_shared = (dish := DISHES[user % len(DISHES)]) in menus[item]
        dish = dish if is_shared else random.choice(menus[item])
        sentence = [FIRST_CONCEPT + TOKENS.index(w) for w in ("the", dish, "was", "good", ".")]
        rest = random.choices(range(FIRST_CONCEPT + len(TOKENS))[-len(planted.ASIDES) :], k=5)
        return {
            "context": {},
            "rating": 2.5 + 1.5 * is_shared,
            "praised": [dish],
            "opening": sentence + rest,
            "concepts": [sentence[1]],
            "sentence": [*sentence, END],
            "reference": dish if is_shared else " ".join(menus[item]),  # any of which is right
        }

    return _examples(random, users, visits, review)


def _examples(random, users, visits, review):
    rows = []
    for user in range(users):
        for item in sorted(visits(user)):
            row = {"opening": [], "concepts": [], "sentence": []} | review(user, item)
            row |= {"review_id": f"{user}-{item}", "user_id": f"u{user}", "item_id": f"i{item}"}
            row |= {"rating": random.gauss(row["rating"], NOISE), "features": row["praised"]}
            split = random.choices(["train", "validation", "test"], [8, 1, 1])[0]
            rows.append(row | {"faulted": [], "split": split})
    return pa.Table.from_pylist(rows, tables.EXAMPLES.schema)


def without_contexts(examples):
    rows = [row | {"context": {}} for row in examples.to_pylist()]
    return pa.Table.from_pylist(rows, examples.schema)


def recovered(name, examples, epochs=40, **settings):
    """The share of the rating variance beyond biases and noise that a fit explains, and the share
    of test reviews whose planted feature it names."""
    entries = [
        {"token": token, "token_id": number, "is_concept": token in DISHES}
        for number, token in enumerate(TOKENS, FIRST_CONCEPT)
    ]
    vocabulary = pa.Table.from_pylist(entries, tables.VOCABULARY.schema)
    nobody = tables.ANONYMOUS_REVIEWS.schema.empty_table()
    data = build_dataset(examples, nobody, planted.weights(), 100, vocabulary)
    config = replace(zoo.model_type(name).config_type(), **settings)
    model = zoo.fit(name, config, data, Training(epochs=epochs, device="cpu"))
    rows = part(examples, "test")
    test = data.catalog.examples(rows)
    ours, biases = (rmse(m.ratings(test), test.rating) ** 2 for m in (model, tuned_biases(data)))
    return (biases - ours) / (biases - NOISE**2), _named(model, rows)


def _named(model, rows):
    queries = model.catalog.queries(rows)
    if isinstance(model, WritesSentences):
        pairs = zip(rows["reference"].to_pylist(), model.explanations(queries), strict=True)
        hits = [_first_dish(text) in right.split() for right, text in pairs]
    elif hasattr(model, "top_features"):
        pairs = zip(rows["praised"].to_pylist(), model.top_features(queries), strict=True)
        hits = [praised[0] == named[0] for praised, named in pairs]
    else:
        return None
    return sum(hits) / len(hits)


def _first_dish(text):
    return next((word for word in re.findall(r"\w+", text.lower()) if word in DISHES), None)
