"""Labelled texts: DMASTE, and our model-labelled sentences of restaurant and hotel reviews."""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from tagger.corpora import lines, reviews

LABELS = Path(__file__).parent / "labels"
_LABELLED_UNIT = re.compile(r"(?<=[.!?])\s+|\n+")  # Frozen: the labels' hashes depend on it.
_POLARITIES = {"NEG": -1, "NEU": 0, "POS": 1}


class Triplet(NamedTuple):
    """Character offsets, ends excluded. An implicit feature is the empty span."""

    feature_start: int
    feature_end: int
    opinion_start: int
    opinion_end: int
    polarity: int


class Labelled(NamedTuple):
    domain: str
    text: str
    triplets: list[Triplet]

    @property
    def is_held_out(self) -> bool:
        return int(fingerprint(self.text), 16) % 10 == 0


def fingerprint(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def labelled(data: Path) -> list[Labelled]:
    return [*model_labelled(data, "restaurants"), *model_labelled(data, "hotels"), *dmaste(data)]


def model_labelled(data: Path, domain: str) -> list[Labelled]:
    """Joins our labels, which hold no text, to the corpus's sentences."""
    rows = map(json.loads, (LABELS / f"{domain}.jsonl").read_text().splitlines())
    labels = {row["sentence"]: [Triplet(*triplet) for triplet in row["triplets"]] for row in rows}
    units = (unit.strip() for text in reviews(data, domain) for unit in _LABELLED_UNIT.split(text))
    found = {key: unit for unit in units if (key := fingerprint(unit)) in labels}
    if missing := sorted(labels.keys() - found.keys()):
        raise SystemExit(f"{data / domain} lacks {len(missing)} labelled sentences: {missing[:3]}")
    return [Labelled(domain, found[key], triplets) for key, triplets in labels.items()]


def dmaste(data: Path) -> Iterator[Labelled]:
    for line in lines(data / "dmaste", "*.txt.gz"):
        text, labels, _ = line.split("####")
        starts = [0, *accumulate(len(word) + 1 for word in text.split())]
        triplets = [
            Triplet(*_offsets(feature, starts), *_offsets(opinion, starts), _POLARITIES[polarity])
            for feature, opinion, polarity in ast.literal_eval(labels)
        ]
        yield Labelled("products", " ".join(text.split()), triplets)


def _offsets(span: list[int], starts: list[int]) -> tuple[int, int]:
    return (0, 0) if span[0] < 0 else (starts[span[0]], starts[span[-1] + 1] - 1)
