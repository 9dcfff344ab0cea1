"""Labelled texts: DMASTE, model-labelled sentences of reviews, and model-written hard sentences."""

import ast
import hashlib
import json
import re
from collections.abc import Iterator
from itertools import accumulate, product
from pathlib import Path
from typing import Any, NamedTuple

from tagger.corpora import DOMAINS, lines, reviews

LABELS = Path(__file__).parent / "labels"
_LABELLED_UNIT = re.compile(r"(?<=[.!?])\s+|\n+")  # Frozen: the labels' hashes depend on it.
_POLARITIES = {"NEG": -1, "NEU": 0, "POS": 1, "-": -1, "0": 0, "+": 1}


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
    return [*(each for domain in DOMAINS for each in model_labelled(data, domain)), *dmaste(data)]


def model_labelled(data: Path, domain: str) -> list[Labelled]:
    """Joins our labels, which hold no text, to the corpus's sentences."""
    rows = map(json.loads, (LABELS / f"{domain}.jsonl").read_text().splitlines())
    labels = {row["sentence"]: [Triplet(*triplet) for triplet in row["triplets"]] for row in rows}
    units = (unit.strip() for text in reviews(data, domain) for unit in _LABELLED_UNIT.split(text))
    found = {key: unit for unit in units if (key := fingerprint(unit)) in labels}
    if missing := sorted(labels.keys() - found.keys()):
        raise SystemExit(f"{data / domain} lacks {len(missing)} labelled sentences: {missing[:3]}")
    return [Labelled(domain, found[key], triplets) for key, triplets in labels.items()]


def written() -> Iterator[Labelled]:
    """Hard sentences, of which many differ from another in one word."""
    for domain in DOMAINS:
        yield from (parsed(domain, line) for line in listed(f"written-{domain}.txt"))


def hard() -> tuple[list[Any], list[Any]]:
    """Hard sentences that nothing trains on: a half to tune by, and a half to report."""
    rows = list(map(json.loads, listed("hard.jsonl")))
    return rows[::2], rows[1::2]


def listed(name: str) -> list[str]:
    return list(filter(None, (LABELS / name).read_text("utf-8").splitlines()))


def parsed(domain: str, line: str) -> Labelled:
    """A line is `sentence => feature | opinion | polarity ; ...`."""
    text, labels = map(str.strip, line.split("=>"))
    parts = (map(str.strip, label.split("|")) for label in labels.split(" ; ") if label)
    return Labelled(domain, text, [located(text, f, o, _POLARITIES[p]) for f, o, p in parts])


def located(text: str, feature: str, opinion: str, polarity: int) -> Triplet:
    """Where a phrase occurs twice, the two that are nearest each other are meant."""
    places = (re.finditer(rf"(?<!\w){re.escape(each)}(?!\w)", text) for each in (feature, opinion))
    pair = min(product(*places), key=lambda pair: abs(pair[0].start() - pair[1].start()))
    return Triplet(*pair[0].span(), *pair[1].span(), polarity)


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
