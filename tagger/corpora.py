"""The public corpora that the tagger learns from, as plain texts."""

import gzip
import html
import json
from collections.abc import Iterator
from pathlib import Path

DOMAINS = ("restaurants", "hotels", "products")


def lines(folder: Path, pattern: str) -> Iterator[str]:
    paths = sorted(folder.glob(pattern))
    if not paths:
        raise SystemExit(f"{folder} holds no {pattern}")
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            yield from file


def reviews(data: Path, domain: str) -> list[str]:
    """The text of every review of a domain."""
    if domain == "restaurants":
        texts = [json.loads(line)["text"] for line in lines(data / domain, "*review.json.gz")]
    elif domain == "hotels":
        contents = (line for line in lines(data / domain, "*.gz") if line.startswith("<Content>"))
        texts = [line.removeprefix("<Content>") for line in contents if "showReview" not in line]
    else:
        texts = [json.loads(line)["reviewText"] for line in lines(data / "instruments", "*.gz")]
    return [html.unescape(text) for text in texts]
