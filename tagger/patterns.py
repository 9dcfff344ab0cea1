"""Generated sentences for what the labels hold too few of: wishes, conditions, negation, emoji."""

import random
from collections.abc import Iterator

from tagger.labels import Labelled, Triplet

FEATURES = {
    "restaurants": "food,service,pizza,soup,patio,waiter,dessert,wine list,pad thai,music,steak",
    "hotels": "room,pool,bed,breakfast,lobby,staff,shower,front desk,gym,view,room service,wifi",
    "products": "cable,sound,case,strap,screen,battery life,tuner,build quality,stand,remote",
}
QUALITIES = {
    1: "great,good,nice,excellent,perfect,amazing,wonderful,fantastic,pleasant,impressive",
    -1: "bad,terrible,awful,poor,horrible,disappointing,dreadful,mediocre",
}
# {f} is a feature, {g} another, and {o} a quality. These sentences assert nothing of {f}.
UNASSERTED = (
    "The {f} would be {o} if they changed it.",
    "It would be {o} if they had a {f}.",
    "Would be {o} if the {f} came with it.",
    "A {f} would have been {o}.",
    "A {o} {f} would be welcome.",
    "If the {f} were {o}, I would tell you.",
    "If the {f} is {o} next time, I will update this.",
    "If you want a {o} {f}, look elsewhere.",
    "I hope the {f} is {o} next time.",
    "Hopefully the {f} will be {o}.",
    "I was hoping for a {o} {f}.",
    "We expected the {f} to be {o}.",
    "I am looking for a {o} {f}.",
    "Is the {f} {o}?",
    "Does anyone know whether the {f} is {o}?",
    "I don't know if the {f} is {o}.",
)
WISHED = ("I wish the {f} was {o}.", "Wish they had a {o} {f}.", "If only the {f} had been {o}.")
ASSERTED = (
    "The {f} and {g} were {o}.",
    "Both the {f} and the {g} are {o}!",
    "{o} {f} 😍",
    "the {f} was {o} 👍👍",
    "🙂 {o} {f} and {g} ✨",
    "The {f} is {o} :)",
)
NEGATED = ("The {f} was {o}.", "The {f} is {o} at all.", "Honestly the {f} and {g} were {o}.")


def generated(count: int, rng: random.Random) -> Iterator[Labelled]:
    for _ in range(count):
        domain = rng.choice(list(FEATURES))
        patterns = rng.choices([UNASSERTED, WISHED, ASSERTED, NEGATED], [6, 1, 2, 1])[0]
        polarity = 1 if patterns is WISHED else rng.choice([1, 1, -1])
        features = rng.sample(FEATURES[domain].split(","), 2)
        opinion = rng.choice(QUALITIES[polarity].split(","))
        said = f"not {opinion}" if patterns is NEGATED else opinion
        pattern = rng.choice(patterns)
        text = pattern.format(f=features[0], g=features[1], o=said)
        if patterns is NEGATED:
            polarity = -polarity
        named = features[: 1 + ("{g}" in pattern)] if patterns in (ASSERTED, NEGATED) else []
        triplets = [Triplet(*_find(f, text), *_find(opinion, text), polarity) for f in named]
        yield Labelled(domain, text, triplets)


def _find(part: str, text: str) -> tuple[int, int]:
    return text.index(part), text.index(part) + len(part)
