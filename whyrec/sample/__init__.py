"""Generates a hotel dump in a TripAdvisor scraper's layout, with known links between its parts.

Each kind of trip talks about features of its own, each hotel is good at some and bad at others,
and a rating follows from the user and from what the user found.
"""

import json
import re
import tomllib
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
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
OF_TRIPS = {feature for own in INTERESTS.values() for feature in own}


@dataclass(frozen=True)
class Hotel:
    id: str
    name: str
    city: str
    known_for: list[str]
    good: list[str]
    bad: list[str]

    @property
    def talking_points(self) -> list[str]:
        """What a guest may bring up, whatever the trip."""
        return [each for each in (*self.known_for, *self.bad) if each not in OF_TRIPS]

    def pleases(self, random: Random, feature: str) -> bool:
        is_good = feature in (*self.known_for, *self.good)
        return random.random() < (0.93 if is_good else 0.1 if feature in self.bad else 0.5)


@cache
def hotels() -> list[Hotel]:
    cities = _read("hotels.toml")
    places = [(name, city) for city in cities for name in cities[city]]
    return [
        Hotel(str(number), name, city, **cities[city][name])
        for number, (name, city) in enumerate(places, 1000)
    ]


def write_dump(folder: Path, users: int = 500, seed: int = 0) -> Path:
    """Write `reviews.json`, unless it is there already: an untouched dump is not read again."""
    path, text = folder / "reviews.json", json.dumps(generate(users, seed), indent=1)
    if not path.exists() or path.read_text() != text:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return path


def generate(users: int, seed: int = 0) -> list[dict[str, Any]]:
    random, reviews = Random(seed), []
    for user in range(users):
        generosity = random.gauss(0, 0.4)
        stays = random.sample(hotels(), random.randint(2, 7))
        reviews += [_review(random, f"traveller-{user}", generosity, hotel) for hotel in stays]
    return reviews


def _review(random: Random, user: str, generosity: float, hotel: Hotel) -> dict[str, Any]:
    trip = random.choice(list(INTERESTS))
    features = [*random.sample(INTERESTS[trip], 2), *random.sample(hotel.talking_points, 2)]
    features.append(random.choice(COMMON))
    liked = {feature: hotel.pleases(random, feature) for feature in features}
    share = sum(liked.values()) / len(liked)
    stars = min(5, max(1, round(1.5 + 3.7 * share + generosity + random.gauss(0, 0.3))))
    day = date(2023, 1, 1) + timedelta(days=random.randrange(730))
    return {
        "id": f"{user}-{hotel.id}",
        **_prose(random, trip, liked, stars),
        "rating": stars,
        "publishedDate": str(day),
        "travelDate": f"{day:%Y-%m}",
        "tripType": trip.upper(),
        "locationId": hotel.id,
        "user": {"userId": user},
        "placeInfo": {"id": hotel.id, "name": hotel.name, "locationString": hotel.city}
        | _read("places.toml")[hotel.name],
    }


def _prose(random: Random, trip: str, liked: dict[str, bool], stars: int) -> dict[str, str]:
    """Opinions in any order, sometimes after an opening line and before a closing one."""

    def say(ways: list[str]) -> str:
        return re.sub(r"\{(.*?)\}", lambda m: random.choice(m[1].split("|")), random.choice(ways))

    def opinion(feature: str, side: str) -> str:
        ways = book["features"][feature].get(side)
        return say(ways or [each.format(feature) for each in book["dissent"][side]])

    book = _read("sentences.toml")
    verdict = book["verdicts"]["pleased" if stars > 3 else "mixed" if stars == 3 else "let_down"]
    said = [opinion(each, "praise" if liked[each] else "blame") for each in liked]
    random.shuffle(said)
    opening = [say(book["trips"][trip])] if random.random() < 0.3 else []
    ending = [say(verdict["endings"])] if random.random() < 0.4 else []
    return {"title": say(verdict["titles"]), "text": " ".join([*opening, *said, *ending])}


@cache
def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))
