"""Generated sentences: frames of hearsay, rivals and negation, filled with features' qualities.

A line of `qualities-DOMAIN.txt` holds a feature, then its good and bad adjectives and events.
"""

import random
from collections.abc import Iterator

from tagger.corpora import DOMAINS
from tagger.labels import Labelled, listed, parsed

THINGS = {
    "restaurants": ("place", "restaurant", "spot", "cafe", "diner", "joint"),
    "hotels": ("hotel", "place", "resort", "motel", "inn"),
    "products": (
        "one",
        "model",
        "brand",
        "unit",
        "set",
        "phone",
        "laptop",
        "pair",
        "amp",
        "blender",
    ),
}
ALWAYS = {
    "good": "great,good,nice,excellent,perfect,amazing,wonderful,fantastic,lovely,superb",
    "bad": "bad,terrible,awful,poor,horrible,disappointing,dreadful,mediocre,lousy",
}
SINGULAR = {"is": "is", "was": "was", "has": "has", "it": "it", "them": "it"}
PLURAL = {"is": "are", "was": "were", "has": "have", "it": "they", "them": "them"}
PLAIN = 0.5
"""The share of plain statements, from which the tagger learns the qualities."""


def generated(count: int, rng: random.Random) -> Iterator[Labelled]:
    lines = listed("frames.txt")
    plain, others = lines[1 : lines.index("# rival")], [each for each in lines if each[0] != "#"]
    rows = [(domain, row) for domain in DOMAINS for row in listed(f"qualities-{domain}.txt")]
    for domain, row in rng.choices(rows, k=count):
        is_plain = rng.random() < PLAIN
        slots = _slots(row, 0.05 if is_plain else 0.4, rng) | {"thing": rng.choice(THINGS[domain])}
        yield parsed(domain, rng.choice(plain if is_plain else others).format_map(slots))


def _slots(row: str, share_always: float, rng: random.Random) -> dict[str, str]:
    feature, *fields = map(str.strip, row.split("|"))
    choices = dict(zip(("good", "bad", "succeeds", "fails"), fields, strict=True))
    choices |= ALWAYS if rng.random() < share_always else {}
    slots = {name: rng.choice(words.split(",")).strip() for name, words in choices.items()}
    is_plural = feature.endswith("s") and not feature.endswith(("ss", "us"))
    agreeing = PLURAL if is_plural else SINGULAR
    return slots | agreeing | {"feature": feature, "any": slots[rng.choice(["good", "bad"])]}
