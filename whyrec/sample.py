"""Generates a hotel dump in a TripAdvisor scraper's layout, with known links between its parts.

Each kind of trip talks about features of its own, each hotel is good at some and bad at others,
and a rating follows from the hotel, the user and what the user found.
"""

import json
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import product
from pathlib import Path
from random import Random
from typing import Any

USER = "traveller-0"
INTERESTS = {
    "business": ["wifi", "desk", "meeting room"],
    "family": ["pool", "playground", "buffet"],
    "couples": ["spa", "view", "bar"],
}
COMMON = ["staff", "breakfast", "bed", "location", "bathroom", "parking"]
CITIES = ["Lisbon", "Oslo", "Kyoto"]
NAMES = ["Harbour Inn", "Garden Hotel", "Station House", "Old Town Lodge", "Park Suites", "Grand"]
PRAISE = ["excellent", "great", "wonderful", "fantastic", "superb", "perfect"]
BLAME = ["terrible", "awful", "disappointing", "poor", "horrible"]
SENTENCES = ["The {} was {}.", "We thought the {} was {}.", "I have to say that the {} was {}."]


@dataclass(frozen=True)
class Hotel:
    id: str
    name: str
    city: str
    quality: dict[str, float]
    """The chance that a guest likes each feature."""


def write_dump(folder: Path, users: int = 500, seed: int = 0) -> Path:
    """Write `reviews.json`, unless it is there already: an untouched dump is not read again."""
    path, text = folder / "reviews.json", json.dumps(generate(users, seed), indent=1)
    if not path.exists() or path.read_text() != text:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def generate(users: int, seed: int = 0) -> list[dict[str, Any]]:
    random = Random(seed)
    hotels = [_hotel(random, n, *place) for n, place in enumerate(product(NAMES, CITIES))]
    reviews = []
    for user in range(users):
        generosity = random.gauss(0, 0.4)
        stays = random.sample(hotels, random.randint(2, 7))
        reviews += [_review(random, f"traveller-{user}", generosity, hotel) for hotel in stays]
    return reviews


def _hotel(random: Random, number: int, name: str, city: str) -> Hotel:
    features = [*COMMON, *(feature for own in INTERESTS.values() for feature in own)]
    standard = random.uniform(0.5, 0.9)
    quality = {feature: 0.92 if random.random() < standard else 0.15 for feature in features}
    return Hotel(str(1000 + number), f"{city} {name}", city, quality)


def _review(random: Random, user: str, generosity: float, hotel: Hotel) -> dict[str, Any]:
    companion = random.choice(list(INTERESTS))
    features = random.sample(INTERESTS[companion], 2) + random.sample(COMMON, 2)
    liked = {feature: random.random() < hotel.quality[feature] for feature in features}
    sentences = [
        random.choice(SENTENCES).format(feature, random.choice(PRAISE if good else BLAME))
        for feature, good in liked.items()
    ]
    stars = 1.6 + 0.8 * sum(liked.values()) + generosity + random.gauss(0, 0.3)
    day = date(2023, 1, 1) + timedelta(days=random.randrange(730))
    return {
        "id": f"{user}-{hotel.id}",
        "title": "Generated review",
        "text": " ".join(sentences),
        "rating": min(5, max(1, round(stars))),
        "publishedDate": str(day),
        "travelDate": f"{day:%Y-%m}",
        "tripType": companion.upper(),
        "locationId": hotel.id,
        "user": {"userId": user},
        "placeInfo": {"id": hotel.id, "name": hotel.name, "locationString": hotel.city},
    }
