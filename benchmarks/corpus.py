"""Grows a dump of any size from real reviews, with the long tails of Amazon's Electronics.

Each item imitates a real one. A review joins the halves of two real reviews of it that have like
ratings, and some praise a made-up word, so that the vocabulary grows with the corpus.
"""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

REVIEWS_A_USER, REVIEWS_AN_ITEM, CORE = 8.95, 27, 5
GENRES, LOYALTY, NOVELTY = 40, 0.7, 0.2
SWAPS = 30
FIRST_DAY, DAYS = 14_000, 4000
SOURCES = {
    "instruments/*.json.gz": ("asin", "overall", "reviewText"),
    "restaurants/*review.json.gz": ("business_id", "stars", "text"),
}


def real_items(data: Path) -> list[list[tuple[float, str, str]]]:
    """Each item's reviews as their stars and the halves of their text, the worst first."""
    items = defaultdict(list)
    for pattern, (item, stars, text) in SOURCES.items():
        with gzip.open(next(data.glob(pattern)), "rt") as lines:
            for review in map(json.loads, lines):
                middle = review[text].find(". ", len(review[text]) // 3) + 1 or len(review[text])
                halves = review[text][:middle], review[text][middle:]
                items[review[item]].append((review[stars], *halves))
    return [sorted(reviews) for reviews in items.values()]


def long_tail(random: np.random.Generator, size: int, each: float, shape: float) -> np.ndarray:
    """`size` owners in order: every one has CORE rows, and the rest follow a power law."""
    count = round(size / each)
    weights = (1 - (np.arange(count) + 0.5) / count) ** (-1 / shape) - 1
    extra = random.multinomial(size - CORE * count, random.permutation(weights / weights.sum()))
    return np.arange(count).repeat(CORE + extra)


def pairs(random: np.random.Generator, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Users mostly keep to one genre, which is a range of items."""
    user = long_tail(random, size, REVIEWS_A_USER, 2.2)
    item = long_tail(random, size, REVIEWS_AN_ITEM, 1.7)
    own = random.integers(GENRES, size=user[-1] + 1)[user]
    genre = np.where(random.random(size) < LOYALTY, own, random.integers(GENRES, size=size))
    return without_repeats(random, user[np.argsort(genre + random.random(size))], item), item


def without_repeats(random: np.random.Generator, user: np.ndarray, item: np.ndarray) -> np.ndarray:
    """Swaps the authors who have an item twice: only a user's latest review of one counts."""
    rows = np.arange(len(user))
    for _ in range(SWAPS):  # in a tiny corpus an item may have more reviews than there are users
        repeats = np.delete(rows, np.unique(user << 32 | item, return_index=True)[1])
        swapped = np.union1d(repeats, random.choice(rows, len(repeats)))
        user[swapped] = user[random.permutation(swapped)]
    return user


def write(path: Path, data: Path, size: int, night: int = 0) -> Path:
    """In Amazon's 2014 layout. Each `night` has other reviews, of later days."""
    random, real = np.random.default_rng(night), real_items(data)
    user, item = pairs(random, size)
    generosity, joined = random.random(user.max() + 1), random.integers(DAYS, size=user.max() + 1)
    mood = (generosity[user] * 0.4 + random.random(size) * 0.6) * 1.4 - 0.2
    day = FIRST_DAY + night * DAYS // 2 + (joined[user] + random.exponential(300, size)) % DAYS
    word = random.zipf(1.2, size) * (random.random(size) < NOVELTY)
    columns = np.stack([user, item, 1000 * mood.clip(0, 0.999), day, word % 26**6], 1).astype(int)
    with path.open("w") as file:
        for row in random.permutation(columns):
            print(json.dumps(_record(real, *row.tolist())), file=file)
    return path


def _record(real: list, user: int, item: int, mood: int, day: int, word: int) -> dict:
    reviews = real[item * 7919 % len(real)]
    place = mood * len(reviews) // 1000
    stars, opening, _ = reviews[place]
    ending = reviews[min(max(place + user % 5 - 2, 0), len(reviews) - 1)][2]
    name = "".join(chr(ord("a") + word // 26**at % 26) for at in range(6))
    return {
        "reviewerID": f"A{user:013}",
        "asin": f"B{item:09}",
        "reviewText": opening + ending + f" The {name} is great." * bool(word),
        "overall": stars,
        "unixReviewTime": 86_400 * day,
    }
